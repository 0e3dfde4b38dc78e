"""Results on the terminal: what was found, then the figures behind it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby

from readoutbench.analysis.naming import model_name, qualified, weights_words
from readoutbench.results import Estimate, Result
from readoutbench_cli.findings import best_baseline, finding, overall_findings
from readoutbench_cli.tables import print_search, show

# The results of one model on one dataset with one seed: one for each readout.
Readouts = Sequence[Result]


def _cell(scores: Mapping[str, Estimate], name: str) -> str:
    return str(scores.get(name, ""))


def _value(score: Estimate) -> str:
    return "undefined" if score.value is None else f"{score.value:z.3f}"


def _metric_rows(run: Readouts) -> list[list[str]]:
    return [[metric, *(_cell(result.metrics, metric) for result in run)] for metric in run[0].metrics]


def _ceiling_rows(result: Result) -> list[list[str]]:
    rows = []
    for name, ceiling in result.ceilings.items():
        if name not in result.metrics:
            title = name
        elif result.meaning(name).measures == "ability":
            title = f"people's {name}"
        else:
            title = f"ceiling of {name}"
        rows.append([title, str(ceiling)])
    return rows


def _layer_cell(result: Result, layer: str) -> str:
    scores = result.layers.get(layer, {})
    if result.headline not in scores:
        return ""
    words = f"test {_value(scores[result.headline])}"
    validation = scores.get(f"validation_{result.headline}")
    if validation:
        words = f"validation {_value(validation)}, {words}"
    return f"{words} *" if layer == result.layer else words


def _fitting_rows(run: Readouts) -> list[list[str]]:
    layers = dict.fromkeys(layer for result in run for layer in result.layers)
    rows = [[f"layer {layer}", *(_layer_cell(result, layer) for result in run)] for layer in layers]
    if run[0].run.action == "run":
        rows.append(["parameters", *(f"{result.readout.parameters:,}" for result in run)])
    return rows


def _scenario_rows(run: Readouts) -> list[list[str]]:
    headline = run[0].headline
    rows = []
    for scenario in run[0].by_scenario:
        cells = [_cell(result.by_scenario[scenario], headline) for result in run]
        rows.append([f"{headline}, {scenario}", *cells])
    return rows


def _rival_rows(kind: str, rivals: Mapping[str, Mapping[str, Estimate]], headline: str) -> list[list[str]]:
    """Each rival's headline or, if it has none, its first metric."""
    rows = []
    for name, scores in rivals.items():
        metric = headline if headline in scores else next(iter(scores), None)
        if metric:
            rows.append([f"{kind} {name}: {metric}", str(scores[metric])])
    return rows


def _facts(result: Result) -> list[str]:
    conditions = "".join(f", {name}={value}" for name, value in result.conditions.items())
    return [
        f"{result.task} on {result.data}{conditions}; seed {result.seed}",
        f"weights: {weights_words(result)}",
    ]


def _notes(run: Readouts) -> list[str]:
    notes = [note for result in run for note in result.notes]
    if len(run[0].layers) > 1:
        notes.append("* marks the layer that was chosen. No score of its own test items had a say.")
    if not run[0].ranked:
        notes.append("This data is a sample, so its scores are never ranked.")
    return list(dict.fromkeys(notes))


def _print_run(run: Readouts) -> None:
    first = run[0]
    sections = [
        _metric_rows(run),
        _ceiling_rows(first),
        _fitting_rows(run),
        _scenario_rows(run),
        _rival_rows("baseline", first.baselines, first.headline),
        _rival_rows("reference", first.references, first.headline),
    ]
    header = ["value [95% interval]", *(result.readout.name for result in run)]
    title = "\n".join([*finding(first), "", *_facts(first)])
    show(title, header, sections, _notes(run))
    for result in run:
        if result.curve:
            print_search(result.curve, f"The ladder on {result.rep}")


def _run_of(result: Result) -> tuple[object, ...]:
    return result.rep, result.task, result.run.settings, result.data_version, result.provenance.get("model")


def _runs(results: Sequence[Result]) -> list[Readouts]:
    return [list(same) for _, same in groupby(results, _run_of)]


def _run_name(result: Result, several_seeds: bool) -> str:
    return qualified(model_name(result), [f"seed {result.seed}"] if several_seeds else [])


def _print_summary(title: str, runs: Sequence[Readouts]) -> None:
    """A section for each dataset, with each run's headline and then the best baseline's."""
    readouts = list(dict.fromkeys(result.readout.name for run in runs for result in run))
    several_seeds = len({run[0].seed for run in runs}) > 1
    by_test: dict[str, list[Readouts]] = {}
    for run in runs:
        first = run[0]
        size = first.run.settings.get("size")
        test = qualified(f"{first.task} on {first.data}", [size] if size else [])
        by_test.setdefault(f"{test}: {first.headline}", []).append(run)

    sections = []
    for test, own in by_test.items():
        rows = [[test]]
        for run in own:
            scores = {result.readout.name: result.metrics[result.headline] for result in run}
            cells = [_cell(scores, readout) for readout in readouts]
            rows.append([f"  {_run_name(run[0], several_seeds)}", *cells])
        best = best_baseline(own[0][0])
        if best:
            name, value = best
            rows.append([f"  best baseline: {name}", f"{value:z.3f}"])
        sections.append(rows)
    show(title, ["value [95% interval]", *readouts], sections)


def print_results(results: Sequence[Result]) -> None:
    """A table for each run, with its readouts side by side. Several runs start with a summary."""
    runs = _runs(results)
    if len(runs) > 1:
        _print_summary("Summary", runs)
    for run in runs:
        _print_run(run)


def print_suite(results: Sequence[Result]) -> None:
    """The two indices, and each dataset's headline. The rest is on the results' pages."""
    if results:
        _print_summary("\n".join([*overall_findings(results), ""]), _runs(results))
