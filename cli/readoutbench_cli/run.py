"""The commands that give scores: `run`, `score` and `search`."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import readoutbench
from readoutbench.progress import say
from readoutbench_cli import options

if TYPE_CHECKING:
    from readoutbench.results import Result


def _print(results: Sequence[Result], as_json: bool, whole_suite: bool = False) -> None:
    if as_json:
        click.echo(json.dumps([result.model_dump(mode="json") for result in results]))
        return
    from readoutbench_cli.report import print_results, print_suite

    if whole_suite:
        print_suite(results)
    else:
        print_results(results)


def _estimate(as_json: bool, arguments: dict[str, Any]) -> None:
    from readoutbench.sweeps import plan
    from readoutbench_cli.tables import print_costs

    jobs = plan(**{k: v for k, v in arguments.items() if k not in ("executor", "executor_option", "out")})
    with redirect_stdout(sys.stderr):
        costs = {str(j): readoutbench.estimate(j.rep, j.task, j.readouts, **vars(j.settings)) for j in jobs}
    if as_json:
        click.echo(json.dumps([{"job": job, **asdict(cost)} for job, cost in costs.items()]))
    else:
        print_costs(list(costs.items()))


@click.command()
@click.option(
    "--rep",
    multiple=True,
    help="A name, timm:MODEL, hf:MODEL, FILE.py:FUNCTION, or features (.h5, .csv, .npy, .mat). Repeatable.",
)
@click.option("--task", multiple=True, help="A task's name, or `all` for the whole suite. Repeatable.")
@click.option(
    "--readout",
    multiple=True,
    help="search, paper, linear or FILE.py:FUNCTION. Repeatable. [default: search and linear]",
)
@click.option(
    "--seed", multiple=True, type=int, help="Seeds training; stimuli never change. Repeatable. [default: 0]"
)
@click.option(
    "--weights", multiple=True, metavar="FILE", help="A checkpoint, or a hub reference. Repeatable."
)
@click.option("--name", multiple=True, help="What to call the model in results. Repeatable: one for each.")
@options.settings(*(name for name in options.OPTIONS if name not in ("seed", "weights", "name")))
@click.option("--sweep", "file", metavar="TOML", help="A file that lists the runs.")
@click.option("--executor", type=click.Choice(["local", "slurm"]), default="local", show_default=True)
@click.option("--executor-option", **options.PAIRS, help="An option for Slurm's sbatch.")
@click.option("--out", default="results", show_default=True, metavar="DIR", help="Where results go.")
@click.option("--figures", is_flag=True, help="Also draw layers, mistakes and attention, as PNG and PDF.")
@click.option("--dry-run", is_flag=True, help="Estimate time, disk and downloads, and stop.")
@options.as_json
def run(as_json: bool, dry_run: bool, figures: bool, **arguments: Any) -> None:
    """Score representations on tasks."""
    if dry_run:
        _estimate(as_json, arguments)
        return
    with redirect_stdout(sys.stderr):  # whatever a model prints is no part of the results
        outcome = readoutbench.sweep(**arguments)
    whole_suite = "all" in arguments["task"]
    _print(outcome.results, as_json, whole_suite)
    # A result keeps no path from outside the working folder, and any FILE.py is one that the user just named.
    given = {name: arguments[name] for name in ("data", "data_option")}
    given["task"] = arguments["task"][0] if len(arguments["task"]) == 1 and not whole_suite else None
    if figures:
        for result in outcome.results:
            readoutbench.draw_figures(result, Path(arguments["out"]) / result.stem(), run_code=True, **given)
    if outcome.results:
        say(f"Results and their pages are in {arguments['out']}")
    is_only_job = len(outcome.failures) + len(outcome.results) == 1
    for job, cause in outcome.failures:
        say(f"Error: {cause}" if is_only_job else f"Error: {job}: {cause}")
    if outcome.failures:
        raise SystemExit(1)


@click.command()
@click.argument("predictions")
@click.option("--task", required=True)
@options.settings("name", "question", "data", "size", "data_option", "humans", "humans_option", "protocol")
@click.option("--out", metavar="DIR", help="Also save the result in this folder.")
@options.as_json
def score(predictions: str, as_json: bool, **arguments: Any) -> None:
    """Score a table of predictions from any source.

    PREDICTIONS has the column stimulus, and either probability or an answer in words. It may also be the
    Physion evaluator's result file.
    """
    _print([readoutbench.score(predictions, **arguments)], as_json)


@click.command()
@click.option("--task", required=True)
@options.settings(*options.DATA, "humans", "humans_option", "criterion", "device")
@click.option(
    "--ladder", multiple=True, metavar="READOUT", help="A readout to try, in place of ours. Repeatable."
)
@click.option("--out", default="results", show_default=True, metavar="DIR", help="Where the plot goes.")
@options.as_json
def search(as_json: bool, **arguments: Any) -> None:
    """Find the smallest readout that solves a task's idealised input."""
    from readoutbench_cli.tables import print_search

    found = readoutbench.search(**arguments)
    if as_json:
        click.echo(found.model_dump_json())
    else:
        print_search(found)
