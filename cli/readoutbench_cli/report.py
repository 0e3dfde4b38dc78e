"""Results on the terminal: what was found, then the figures behind it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby

from readoutbench.results import Estimate, Result
from readoutbench_cli.tables import print_search, show


def _cell(scores: Mapping[str, Estimate], name: str) -> str:
    return str(scores.get(name, ""))


def finding(result: Result) -> str:
    """One sentence: the headline, and where it stands against the best baseline and against people."""
    name = result.headline
    score = result.metrics[result.headline]
    where = f" at layer {result.layer}" if len(result.layers) > 1 else ""
    how = "" if result.run.action == "score" else f" with the {result.readout.name} readout{where}"
    words = f"{result.rep} has {name} {score}{how}"
    rivals = {
        key: value
        for key, one in result.baselines.items()
        if name in one and (value := one[name].value) is not None
    }
    if rivals and score.low is not None and score.high is not None:
        best = max(rivals, key=rivals.__getitem__)
        stands = (
            "above"
            if score.low > rivals[best]
            else "below"
            if score.high < rivals[best]
            else "not clearly different from"
        )
        words += f": {stands} the best baseline ({best}, {rivals[best]:z.3f})"
    ceiling = result.ceilings.get(name)
    if ceiling and ceiling.value is not None:
        words += f"; {'people have' if name == 'accuracy' else 'the ceiling is'} {ceiling.value:z.3f}"
    return words + "."


def _layer_row(layer: str, run: Sequence[Result]) -> list[str]:
    cells = [f"layer {layer}"]
    for result in run:
        scores = result.layers.get(layer, {})
        held = "".join(
            f"validation {one}, test " for key, one in scores.items() if key.startswith("validation_")
        )
        cells.append(held + _cell(scores, result.headline) + " *" * (layer == result.layer))
    return cells


def _print_run(run: Sequence[Result]) -> None:
    first = run[0]
    name = run[0].headline
    metrics = [[metric, *(_cell(r.metrics, metric) for r in run)] for metric in first.metrics]
    ceilings = [
        [
            "human accuracy" if key == "accuracy" else f"ceiling of {key}" if key in first.metrics else key,
            str(value),
        ]
        for key, value in first.ceilings.items()
    ]
    layers = [_layer_row(layer, run) for layer in first.layers]
    sizes = [["parameters", *(f"{r.readout.parameters:,}" for r in run)]] if first.run.action == "run" else []
    scenarios = [
        [f"{name}, {part}", *(_cell(r.by_scenario[part], name) for r in run)] for part in first.by_scenario
    ]
    baselines = [
        [f"baseline {baseline}: {metric}", str(values[metric])]
        for baseline, values in first.baselines.items()
        for metric in ([name] if name in values else list(values)[:1])
    ]
    conditions = "".join(f", {key}={value}" for key, value in first.conditions.items())
    facts = f"{first.task} on {first.data}{conditions}; seed {first.seed}"
    title = f"{finding(first)}\n{facts}\nweights: {first.provenance.get('model', {}).get('weights')}"
    notes = [note for result in run for note in result.notes]
    notes += ["* marks the layer that was chosen. No score of its own test items had a say."] * (
        len(layers) > 1
    )
    notes += [] if first.ranked else ["This data is a sample, so its scores are never ranked."]
    header = ["value [95% interval]", *(r.readout.name for r in run)]
    show(title, header, [metrics, ceilings, layers + sizes, scenarios, baselines], dict.fromkeys(notes))
    for result in run:
        if result.curve:
            print_search(result.curve, f"The ladder on {result.rep}")


def _run_of(result: Result) -> tuple[object, ...]:
    return result.rep, result.task, result.run.settings, result.data_version, result.provenance.get("model")


def print_results(results: Sequence[Result]) -> None:
    """A table for each run, with its readouts side by side, and a summary of several."""
    runs = [list(same) for _, same in groupby(results, _run_of)]
    for run in runs:
        _print_run(run)
    if len(runs) < 2:
        return
    readouts = list(dict.fromkeys(result.readout.name for result in results))
    rows = []
    for first, *others in runs:
        options = {
            k: v for k, v in first.run.settings.items() if any(r.run.settings.get(k) != v for r in results)
        }
        told = ", ".join(
            f"{key}={value}" for key, value in options.items() if key not in ("name", "seed", "data")
        )
        scores = {result.readout.name: result.metrics[result.headline] for result in (first, *others)}
        about = [
            first.rep + f" ({told})" * bool(told),
            first.task,
            first.data,
            str(first.seed),
            first.headline,
        ]
        rows.append(about + [_cell(scores, readout) for readout in readouts])
    show("Summary", ["model", "task", "data", "seed", "metric", *readouts], [rows])
