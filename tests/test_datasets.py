from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import readoutbench
from readoutbench import UserError
from readoutbench.datasets import snippet_count, snippet_start
from tests.sliding import Strips, sliding


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="id"), "lacks the columns id"),
        (lambda table: table.assign(id="one"), "id stands twice"),
        (lambda table: table.assign(id=table.index), "not text"),
        (lambda table: table.assign(split=table.split.replace("test", "eval")), "at 0036.*split must be"),
        (lambda table: table.assign(group=table.index % 5), "two splits"),
    ],
)
def test_a_dataset_checks_itself(change, message):
    with pytest.raises(UserError, match=message):
        replace(sliding(), table=change(sliding().table))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(label=table.index % 3), "at 0002.*true or false"),
        (lambda table: table.drop(columns="fps"), "lacks the columns fps"),
    ],
)
def test_a_task_checks_its_columns(change, message):
    with pytest.raises(UserError, match=message):
        readoutbench.run(
            Strips(), "contact", out=None, data=replace(sliding(), table=change(sliding().table))
        )


@given(st.integers(1, 400), st.sampled_from([5.0, 12.0, 25.0, 29.97, 30.0, 100.0]))
@example(60, 30.0)
def test_snippets_reach_a_videos_last_frame_and_none_starts_past_it(n_frames, fps):
    count = snippet_count(n_frames, fps)
    assert snippet_start(count - 1, fps) <= n_frames - 1 <= snippet_start(count, fps)
