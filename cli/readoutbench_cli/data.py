"""The commands about what is on disk: `data` and `cache`."""

from typing import Any

import click

import readoutbench
from readoutbench.cache import cache_root
from readoutbench.progress import say
from readoutbench_cli import options

WHOSE = click.option("--task", help="The task whose view of it is wanted. [default: the first that has it]")


@click.group()
def data() -> None:
    """Download, look at or export a dataset."""


@data.command()
@click.argument("names", nargs=-1, required=True)
@options.settings("data_option")
@click.option("--yes", is_flag=True, help="Agree to a large download without being asked.")
def fetch(names: tuple[str, ...], yes: bool, **settings: Any) -> None:
    """Download datasets into READOUTBENCH_DATA."""

    def agree(message: str) -> bool:
        if yes:
            say(message)
        return yes or click.confirm(message, err=True)

    for name in names:
        click.echo(readoutbench.fetch_data(name, agree, **settings))


@data.command()
@click.argument("name")
@WHOSE
@click.argument("more", nargs=-1, metavar="")
@click.option("--item", multiple=True, metavar="ID...", help="Show these stimuli or pairs, with their facts.")
@options.settings("size", "renderer", "data_option")
@click.option("--out", default="preview", show_default=True, metavar="DIR")
def show(item: tuple[str, ...], more: tuple[str, ...], **arguments: Any) -> None:
    """Write a contact sheet, or single items, and for videos a playable clip."""
    if more and not item:
        raise click.UsageError(f"Give one dataset; to show its item {more[0]}, write --item before that.")
    for path in readoutbench.show_data(item=item + more, **arguments):
        click.echo(path)


@data.command()
@click.argument("name")
@WHOSE
@options.settings("size", "renderer", "data_option", "protocol", "question")
@click.option("--side", type=int, help="Draw generated stimuli as for a model of this many pixels.")
@click.option("--trials", is_flag=True, help="Also write each trial as people see it: a video or a picture.")
@click.option("--labels", is_flag=True, help="Also write each trial's label and split, as labels.csv.")
@click.option("--out", default="export", show_default=True, metavar="DIR")
def export(**arguments: Any) -> None:
    """Write a task's items as ordinary files, with their ids."""
    click.echo(readoutbench.export_data(**arguments))


@click.group()
def cache() -> None:
    """See or free what the cache holds."""


@cache.command("list")
def list_cache() -> None:
    """Show each kind of cached file, its size, and the time that it took to make."""
    from readoutbench_cli.tables import print_holdings

    print_holdings(f"Cache in {cache_root()}", readoutbench.list_cache())


@cache.command()
@click.argument("kinds", nargs=-1)
@click.option(
    "--older-than",
    type=click.FloatRange(min=0),
    default=0,
    metavar="DAYS",
    help="Only files made this long ago.",
)
@click.option("--dry-run", is_flag=True, help="Show what would go, and remove nothing.")
def prune(kinds: tuple[str, ...], older_than: float, dry_run: bool) -> None:
    """Remove what can be rebuilt, and say what rebuilding costs.

    KINDS are as `cache list` shows them. By default, all go but trained weights.
    """
    from readoutbench_cli.tables import print_holdings

    print_holdings(
        "Would remove" if dry_run else "Removed", readoutbench.prune_cache(kinds, older_than, dry_run)
    )
