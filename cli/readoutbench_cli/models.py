"""The commands about models: `list`, `extract`, `train`, `check` and `new`."""

import json
from typing import Any

import click

import readoutbench
from readoutbench_cli import options

KINDS = {"reps": "Representations", "tasks": "Tasks", "data": "Datasets", "readouts": "Readouts"}
PLUGINS = click.Choice(["representation", "readout", "dataset", "task"])


@click.command("list")
@click.argument("kind", type=click.Choice([*KINDS, "layers"]), required=False)
@click.option("--rep", help="Show this model's layers.")
@options.settings("weights", "preset", "rep_option")
def list_names(kind: str | None, rep: str | None, **settings: Any) -> None:
    """Show representations, tasks, datasets, or a model's layers."""
    if rep:
        from readoutbench.commands.operations import describe_layers

        for layer, (main, layout) in describe_layers(rep, **settings).items():
            stage = "(main stage)" if main else ""
            click.echo("  ".join(filter(None, [layer, stage, layout])))
        return
    if kind == "layers":
        raise click.UsageError("Say whose layers, with --rep.")
    text = click.HelpFormatter(max_width=120)
    for one in [kind] if kind else KINDS:
        with text.section(KINDS[one]):
            text.write_dl([(entry.name, entry.summary) for entry in getattr(readoutbench, f"list_{one}")()])
    click.echo(text.getvalue(), nl=False)


@click.command()
@click.argument("paths", nargs=-1)
@click.option("--rep", required=True)
@click.option("--out", required=True, metavar="FILE.h5")
@click.option("--task", help="Write this task's aligned features, in place of PATHS.")
@options.settings("layer", "grid", "pca", *options.MODEL, "control", "seed", *options.DATA)
def extract(**arguments: Any) -> None:
    """Write features of images, videos or a task's items to HDF5.

    PATHS are files, or folders that hold them.
    """
    for path in readoutbench.extract(**arguments):
        click.echo(path)


@click.command()
@click.argument("rep")
@click.option("--task", help="The task whose training stimuli it learns from. [default: the model's own]")
@options.settings(*options.DATA, "preset", "rep_option", "seed", "device")
@click.option(
    "--out", default="trained", show_default=True, metavar="DIR", help="Where weights and pictures go."
)
def train(**arguments: Any) -> None:
    """Train a model that learns without labels, and print its held-out scores."""
    click.echo(json.dumps(readoutbench.train(**arguments), indent=2))


@click.command()
@click.argument("rep", metavar="PLUGIN")
@click.option("--task", help="For a dataset: the task that it serves.")
@click.option("--kind", type=PLUGINS, help="Where two kinds of plugin share the name.")
@options.settings("layer", "grid", *options.MODEL, "data_option")
def check(rep: str, task: str | None, kind: str | None, **settings: Any) -> None:
    """Test a representation, a readout, a dataset or a task."""
    from readoutbench.commands.check import kind_of
    from readoutbench.commands.operations import describe_layers

    kind = kind or ("dataset" if task else kind_of(rep))
    for name in readoutbench.check(rep, task, kind, **settings):
        click.echo(f"passed: {name}")
    if kind != "representation":
        return
    asked = settings["layer"] or ["all"]
    for layer, (main, layout) in describe_layers(rep, **settings).items():
        if layout and (layer in asked or (main and "all" in asked)):
            click.echo(f"layout of {layer}: {layout}")


@click.command()
@click.argument("name")
@click.option("--kind", type=PLUGINS, default="representation", show_default=True)
@click.option("--out", default=".", metavar="DIR", help="The folder in which the package is made.")
def new(name: str, kind: str, out: str) -> None:
    """Write a small installable plugin package."""
    click.echo(readoutbench.new_plugin(name, out, kind))
