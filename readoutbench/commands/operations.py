"""What can be done apart from a run. Keywords that a function does not name are `Settings` fields."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from readoutbench.adapting import as_representation
from readoutbench.cache import data_root, file_digest
from readoutbench.errors import UserError
from readoutbench.features import representations
from readoutbench.progress import say
from readoutbench.registry import find_protocol, find_rep, find_task
from readoutbench.registry.data import find_dataset, find_provider, task_of
from readoutbench.settings import Settings, several

if TYPE_CHECKING:
    from readoutbench.results import Result, Search


def search(task: str, out: str | Path | None = None, ladder: Any = (), **settings: Any) -> Search:
    """The smallest readout that solves the task's idealised input. It is plotted if `out` is given.

    `ladder` is a list of readouts to try in place of the task's own.
    """
    found = find_task(task)
    chosen = Settings.of(**settings)
    if several(ladder):
        if not found.any_readout:
            raise UserError(f"{task} has a method of its own, and takes no ladder of readouts.")
        found = find_task(copy(found.given))  # the caller's own task keeps its ladder
        found.given.ladder = several(ladder)
    dataset = find_dataset(found, chosen)
    climbed = found.search(dataset, chosen)
    if out is not None and climbed.rungs:
        from readoutbench.figures.plots import plot_ladder

        say(f"The plot is in {plot_ladder(climbed, f'{task} on {dataset.name}', Path(out))}")
    return climbed


@contextmanager
def _as_file(table: Any) -> Iterator[tuple[Path, str]]:
    """A table's file and that file's name. A DataFrame has no name, and is read as its CSV file would be."""
    if isinstance(table, str | PathLike):
        yield Path(table), Path(table).name
        return
    if not hasattr(table, "columns") or not hasattr(table, "to_csv"):
        raise UserError(f"The predictions are a {type(table).__name__}; give a file or a pandas DataFrame.")
    with TemporaryDirectory() as folder:
        named = table.index.name is not None and table.index.name not in table.columns
        path = Path(folder, "table.csv")
        table.to_csv(path, index=named)
        try:
            yield path, ""
        except UserError as error:
            raise UserError(str(error).replace(str(path), "The DataFrame (whose header is row 1)")) from None


def score(predictions: Any, task: str, out: str | Path | None = None, **settings: Any) -> Result:
    """Score a file or a DataFrame of `stimulus`, and `probability` or `answer`. `out` saves the result."""
    from readoutbench.pipeline.record import describe_run, make_result

    found = find_task(task)
    chosen = Settings.of(**settings)
    with _as_file(predictions) as (path, name):
        dataset, evaluation = find_protocol(found, chosen).score(path, chosen)
        origin = {
            "weights": f"predictions from a {'file' if name else 'table'} (sha256 {file_digest(path)[:12]})"
        }
    run = describe_run(path if name else None, task, None, chosen, "score")
    identity: dict[str, Any] = {"rep": chosen.name or name or "predictions", "pca": None}
    result = make_result(evaluation, found, dataset, chosen, run, {"model": origin}, **identity)
    if out is not None:
        result.save(out)
    return result


def train(rep: Any, task: str | None = None, out: str | Path = "trained", **settings: Any) -> dict[str, Any]:
    """Train a model that learns here, and write its weights and pictures to `out`. Returns its provenance."""
    chosen = Settings.of(**settings)
    model = find_rep(rep, chosen)
    if not model.trained:
        raise UserError(f"{rep} does not learn here: it has no `trained` method.")
    if task is None and chosen.data is not None:
        task = task_of(chosen.data).name
    task = task or model.default_task
    if task is None:
        raise UserError(f"Say what {rep} should learn from, with --task or --data.")
    return representations.provenance(
        as_representation(model.trained(find_dataset(find_task(task), chosen), chosen, Path(out)))
    )


def fetch_data(name: str, agree: Callable[[str], bool] = lambda message: False, **settings: Any) -> Path:
    """Download a dataset. A large download goes ahead only if `agree(message)` returns true."""
    chosen = Settings.of(data=name, **settings)
    find_provider(task_of(name), chosen).fetch(chosen, agree)
    return data_root() / name


def describe_layers(rep: Any, **settings: Any) -> dict[str, tuple[bool, str]]:
    """For each layer, whether it is a main stage, and how its output becomes tokens if the model says."""
    model = find_rep(rep, Settings.of(**settings))
    main = model.layers
    layouts = model.layouts
    return {layer: (layer in main, layouts.get(layer, "")) for layer in representations.all_layers(model)}


def list_layers(rep: Any, **settings: Any) -> dict[str, bool]:
    """Every name that `--layer` takes, and whether it is among the main stages that `all` stands for."""
    return {layer: main for layer, (main, _) in describe_layers(rep, **settings).items()}
