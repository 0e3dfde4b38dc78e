"""The options that stand for `Settings` fields, each described once."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from readoutbench.settings import CHOICES, Settings

Command = TypeVar("Command", bound=Callable[..., Any])


def key_values(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not of the form KEY=VALUE.")
        if found.get(key, value) != value:
            raise click.BadParameter(f"{key} is given twice; give it once.")
        found[key] = value
    return found


PAIRS: dict[str, Any] = {"multiple": True, "metavar": "KEY=VALUE", "callback": key_values}
OPTIONS: dict[str, dict[str, Any]] = {
    "data": {
        "metavar": "NAME",
        "help": "A dataset, a folder of your own, or FILE.py:FUNCTION. [default: the task's]",
    },
    "name": {"help": "What to call the model in results."},
    "question": {"metavar": "TEXT", "help": "The question's wording, for results and participants."},
    "size": {"help": "How much data. `tiny` is a first look, and is never ranked."},
    "renderer": {"help": "What draws generated stimuli."},
    "data_option": PAIRS | {"help": "An option of the dataset."},
    "layer": {"multiple": True, "help": "A layer to read, or `all` for the main stages. Repeatable."},
    "grid": {"type": int, "help": "Pool spatial maps to this many cells a side. [default: the task's]"},
    "pca": {"help": "Align features to the task's width."},
    "weights": {"metavar": "FILE", "help": "A weights file, or a hub reference."},
    "untrained": {"is_flag": True, "help": "The same architecture with seeded random weights."},
    "control": {"help": "`still` repeats each clip's last frame, to test whether a model uses motion."},
    "preset": {"help": "The size of a model that is trained here."},
    "rep_option": PAIRS | {"help": "An option of the representation, such as frames=8."},
    "model_seed": {"type": int, "help": "Seeds untrained weights and models trained here. [default: --seed]"},
    "seed": {"type": int, "help": "Seeds training. Stimuli never change."},
    "device": {"help": "auto, cpu, mps, cuda or cuda:N."},
    "precision": {
        "help": "The model's arithmetic. `auto` is fp32, but lets `run` use bf16 where the features agree."
    },
    "humans": {"metavar": "FILE|DIR", "help": "People's answers: a table, or a file for each participant."},
    "humans_option": PAIRS | {"help": "How to read people's answers: a column, a unit or a filter."},
    "protocol": {"help": "Another way to measure the task, such as `official`."},
    "criterion": {"type": float, "help": "The validation score that ends the search. [default: the task's]"},
    "curve": {"is_flag": True, "help": "Also train the whole ladder of readouts on the representation."},
}
DATA = ("data", "size", "renderer", "data_option")
MODEL = ("weights", "untrained", "preset", "rep_option", "device", "precision")


def settings(*names: str) -> Callable[[Command], Command]:
    """Give a command these options. It receives them as keywords that `Settings` takes."""

    def decorate(command: Command) -> Command:
        for name in reversed(names):
            option = dict(OPTIONS[name])
            default = getattr(Settings(), name)
            if name in CHOICES:
                option["type"] = click.Choice(CHOICES[name])
            if default or name == "seed":
                option |= {"default": default, "show_default": True}
            flag = "--" + name.replace("_", "-")
            command = click.option(f"{flag}/--no-{flag[2:]}" if default is True else flag, **option)(command)
        return command

    return decorate


as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON on standard output, and nothing else."
)
