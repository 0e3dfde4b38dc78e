"""Other ways to show an image model a clip, beside the default, on validation data. No test item is read.

    python scripts/compare_frames.py timm:resnet50.a1_in1k layer2 contact FOLDER

The aligned features of each way are kept in FOLDER, and are used again by a later call.
"""

from __future__ import annotations

import hashlib
import re
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd

from readoutbench.cache import atomic, digest
from readoutbench.evaluation import searching
from readoutbench.features.extraction import extract_items
from readoutbench.features.representations import identity
from readoutbench.pipeline.preparation import Preparation, prepare
from readoutbench.protocols import Batch, Representation, Tokens
from readoutbench.registry import find_readout, find_task
from readoutbench.settings import Settings
from readoutbench.store import FeatureFile, write_features

# The number of frames, and whether they are joined. The most come first, as they are cheaper drawn together.
WAYS = {"three-frames": (3, True), "default": (2, True), "last-frame": (1, True), "separate": (2, False)}


class Remembering:
    """One layer of an image model, which encodes no picture twice. It keeps them in half precision."""

    needs = "images"

    def __init__(self, rep: Representation, layer: str) -> None:
        self._rep = rep
        self._known: dict[bytes, np.ndarray] = {}
        self._coordinates: np.ndarray | None = None
        self.layers = (layer,)
        self.size = rep.size
        self.resizes_itself = rep.resizes_itself
        self.batch_size = rep.batch_size
        self.prepare = rep.prepare

    def fingerprint(self) -> str:
        return f"remembering {identity(self._rep)}"

    def encode(self, batch: Batch) -> Tokens:
        keys = [hashlib.sha256(np.ascontiguousarray(picture)).digest() for picture in batch.inputs]
        new = {key: one for key, one in zip(keys, batch.inputs, strict=True) if key not in self._known}
        if new:
            output = self._rep.encode(replace(batch, inputs=list(new.values())))
            tokens = output if isinstance(output, Tokens) else output[self.layers[0]]
            self._known.update(zip(new, tokens.values.astype(np.float16), strict=True))
            self._coordinates = tokens.coordinates
        return Tokens(np.stack([self._known[key] for key in keys]), self._coordinates)


def write_way(prepared: Preparation, model: Remembering, way: str, path: Path) -> None:
    frames, joins = WAYS[way]
    [layer] = model.layers
    settings = replace(prepared.settings, rep_option={"frames": str(frames)})
    every = prepared.task.items(prepared.dataset, prepared.rep, settings)
    items = [item for item in every if item.split != "test"]
    how = prepared.grid, settings, prepared.alignment, prepared.even, joins
    features = extract_items(model, items, [layer], *how)[layer]
    blocks = (features.take(ids, features.dtype) for ids in features.blocks([item.id for item in items]))
    with atomic(path) as draft:
        write_features(draft, items, blocks, (features.tokens, features.width), {})


def _fold(table: pd.DataFrame, number: int, folds: int) -> pd.DataFrame:
    """The training and validation stimuli, of which one fold's groups now validate."""
    known = table[table["split"] != "test"]
    held = known["group"].map(lambda group: int(digest(group), 16) % folds == number)
    return known.assign(split=np.where(held, "validation", "train"))


def validated(prepared: Preparation, features: FeatureFile, folds: int, name: str) -> str:
    """A readout's accuracy and AUC: on the validation split, or in each of several folds."""
    task = prepared.task.given
    settings = prepared.settings
    if name == "search":
        search = searching.shipped_search(task, prepared.dataset, settings)
        readout = searching.chosen_readout(task, search, settings)
    else:
        readout = find_readout(name)
    table = prepared.dataset.table
    tables = [_fold(table, number, folds) for number in range(folds)] if folds > 1 else [table]
    figures = []
    for design in map(task.cut, tables):
        problem = design.problem(features, settings)
        scores = readout.fit(problem).predict(problem.validation)
        accuracy = design.problem(features, settings, "accuracy").judge(scores)
        figures.append([accuracy, problem.judge(scores)])
    accuracy, auc = np.mean(figures, axis=0)
    return f"accuracy {accuracy:.3f}, AUC {auc:.3f}; by fold {np.round(figures, 3).tolist()}"


@click.command(help=__doc__)
@click.argument("rep")
@click.argument("layer")
@click.argument("task")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--way", "ways", multiple=True, type=click.Choice(list(WAYS)), default=list(WAYS))
@click.option("--readout", default="search")
@click.option("--size", default="default")
@click.option("--precision", default="bf16")
@click.option("--folds", default=1, help="Cross-validate over the training and validation stimuli together.")
@click.option("--fit/--no-fit", default=True, help="Fit the readout, or only keep the features.")
def main(
    rep: str,
    layer: str,
    task: str,
    folder: Path,
    ways: list[str],
    readout: str,
    size: str,
    precision: str,
    folds: int,
    fit: bool,
) -> None:
    prepared = prepare(rep, find_task(task), Settings(layer=(layer,), size=size, precision=precision))
    model = Remembering(prepared.rep, layer)
    for way in ways:
        name = re.sub(r"[^\w.]+", "-", f"{task} {size} {precision} {rep} {layer} {way}")
        path = folder / f"{name}.h5"
        if not path.exists():
            write_way(prepared, model, way, path)
        if fit:
            figures = validated(prepared, FeatureFile(path), folds, readout)
            click.echo(f"{rep} {layer}, {task}, {way}: {figures}")


if __name__ == "__main__":
    main()
