import itertools
import re
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from readoutbench import Predictor, UserError, check
from tests import physion_files
from tests.sliding import sliding

CORE = {"shapes", "finite values", "determinism", "batch independence", "sensitivity"}
BUILT_IN = {
    point.name
    for point in metadata.entry_points(group="readoutbench.representations")
    if point.module.startswith("readoutbench_plugins")
}
PAGE = Path(__file__).parents[2] / "docs" / "adding-a-model.md"


# The two hubs' plugins need a model's name, and are checked beside their other tests.
@pytest.mark.parametrize("name", sorted(BUILT_IN - {"hf", "timm"}))
def test_every_built_in_passes(name):
    assert set(check(name)) >= CORE


def colours(batch):
    return np.stack(batch.inputs).mean((1, 2))


def overwriting(batch):
    early = colours(batch)
    if "late" in batch.layers:
        early *= 2
    return {"early": early, "late": early}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"encode": lambda batch: np.stack(batch.inputs)}, r"return \(batch, tokens, width\)"),
        ({"encode": lambda batch: colours(batch) * np.nan}, "NaN"),
        ({"encode": lambda batch: np.random.default_rng().normal(colours(batch))}, "determinism.*seed"),
        ({"encode": lambda batch: colours(batch) - colours(batch).mean(0)}, "batch independence.*statistic"),
        ({"encode": overwriting, "layers": ("early", "late")}, "layer independence.*copy"),
        ({"encode": lambda batch: np.ones_like(colours(batch))}, "sensitivity"),
        ({"encode": colours, "fingerprint": itertools.count().__next__}, "fingerprint"),
        ({"encode": lambda batch: batch.inputs.mean()}, "AttributeError.*a list"),
        ({"encode": colours, "needs": "video"}, "images, clips, scenes"),
    ],
)
def test_each_fault_is_named_with_its_fix(parts, message):
    with pytest.raises(UserError, match=message):
        check(SimpleNamespace(**{"needs": "images"} | parts))


@pytest.mark.parametrize("example", [0, 2])
def test_the_examples_in_the_docs_pass(tmp_path, example):
    (tmp_path / "my_model.py").write_text(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)[example])
    assert set(check(f"{tmp_path / 'my_model.py'}:build")) >= CORE


@pytest.mark.parametrize("kind", ["readout", "task", "dataset"])
def test_every_other_built_in_passes(kind, real_data, tmp_path, monkeypatch):
    copies = {"physion-v1": physion_files.write_v1_videos, "physion-v1.5": physion_files.write_v15_videos}
    for entry in metadata.entry_points(group=f"readoutbench.{kind}s"):
        if entry.name == "question":  # it has no stimuli of its own
            continue
        # Two datasets may share a name, each for its own task.
        name = entry.name
        task = None
        if kind == "dataset":
            name = getattr(entry.load(), "name", name)
            task = entry.load().tasks[0]
        options = {"folder": str(copies[name](tmp_path / name))} if name in copies else {}
        monkeypatch.setenv("READOUTBENCH_DATA", str(tmp_path if options else real_data))
        assert "determinism" in check(name, task, data_option=options), name


def constant(problem):
    return Predictor(lambda examples: np.full(len(examples), 0.5), 1)


def test_faulty_readouts_and_datasets_are_named():
    with pytest.raises(UserError, match="learning"):
        check(SimpleNamespace(fit=constant))
    with pytest.raises(UserError, match="digests"):
        dataset = sliding()
        check(
            replace(
                dataset, source=lambda name: SimpleNamespace(digest="one", frames=dataset.source(name).frames)
            ),
            "contact",
        )
