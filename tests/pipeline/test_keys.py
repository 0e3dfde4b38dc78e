"""A cached score goes when anything that shapes it changes, and stays otherwise."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import readoutbench
from readoutbench import YesNoTask
from tests.sliding import Strips, sliding

IDEAL = """
import numpy as np

class Ideal:
    needs = "images"

    def encode(self, batch):
        return np.stack(batch.inputs).reshape(len(batch.inputs), -1)[:, :{columns}] / 255

build = Ideal
"""
TASK = '''
from readoutbench import YesNoTask

class Question(YesNoTask):
    """Is it so?"""

    ideal = "ideal.py"
    ladder = ("linear",)
'''


class Hinted(YesNoTask):
    name = "hinted"

    def baselines(self, dataset, design):
        return {"hint": dataset.extras["hints"].set_index("id")["hint"]}


def test_a_baseline_follows_the_further_table_that_it_reads():
    dataset = sliding()

    def area(hint):
        hints = pd.DataFrame({"id": dataset.table["id"], "hint": hint})
        data = replace(dataset, extras={"hints": hints})
        (result,) = readoutbench.run(Strips(), Hinted(), "linear", None, data=data)
        return result.baselines["hint"]["auc"].value

    right = dataset.table["label"].astype(float)
    assert (area(right), area(-right)) == (1, 0)


def test_the_search_follows_the_file_that_a_task_names_as_its_ideal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("task.py").write_text(TASK)

    def parameters(columns):
        Path("ideal.py").write_text(IDEAL.format(columns=columns))
        (result,) = readoutbench.run(Strips(), "task.py:Question", "search", None, data=sliding())
        return result.search.rungs[0].parameters

    frames = 4
    assert (parameters(3), parameters(5)) == (3 * frames + 1, 5 * frames + 1)


@pytest.mark.parametrize(
    ("edited", "kept"),
    [
        (["leaderboard", "pages", "analysis", "commands", "experiment"], True),
        (["readouts"], False),
    ],
)
def test_only_measuring_code_is_part_of_a_scores_key(tmp_path, edited, kept):
    package = tmp_path / "readoutbench"
    shutil.copytree(Path(readoutbench.__file__).parent, package)
    script = (
        "from readoutbench.pipeline import keys; from readoutbench import registry;"
        "print(keys.code_digest(*keys.MEASURING_CODE), registry.task_identity(registry.find_task('contact')))"
    )

    def key():
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)

    before = key()
    for folder in edited:
        for file in (package / folder).rglob("*.py"):
            file.write_text(file.read_text() + "\n# An edit.\n")
    assert (key() == before) == kept
