"""The `experiment` command."""

from pathlib import Path
from typing import Any

import click

from readoutbench_cli import options

COUNT: dict[str, Any] = {"type": click.IntRange(min=1), "metavar": "N", "show_default": True}
FOLDER: dict[str, Any] = {"type": click.Path(path_type=Path, file_okay=False), "metavar": "DIR"}


@click.command("experiment")
@click.option("--task", required=True, help="The task whose question people answer.")
@click.option("--out", required=True, help="The folder for the page and its stimuli.", **FOLDER)
@options.settings(*options.DATA, "question")
@click.option("--answers", default=25, help="How many people answer about each stimulus.", **COUNT)
@click.option("--trials", default=100, help="The most test trials for one person.", **COUNT)
@click.option("--stimuli", help="Use a balanced sample of the test stimuli. [default: all]", **COUNT)
@click.option("--scale", type=(int, int), metavar="LOW HIGH", help="For rating an amount. [default: 1 7]")
@click.option("--ends", nargs=2, metavar="LOW HIGH", help="Words for the scale's ends. [default: least most]")
@click.option("--completion-url", metavar="URL", help="Where the last screen leads, such as Prolific's.")
@click.option("--datapipe", metavar="ID", help="Send answers to this DataPipe experiment.")
@click.option(
    "--jspsych", help="Copy jsPsych from where npm installed it, to run without a network.", **FOLDER
)
def experiment(**keywords: Any) -> None:
    """Write a browser experiment that asks people a task's question.

    Each participant's answers are one CSV file. Give the folder of them to `run --humans`.
    """
    from readoutbench.experiment import write_experiment

    click.echo(write_experiment(**keywords))
