"""The `readoutbench` command."""

import io
import sys
from contextlib import suppress
from typing import Any

import click

from readoutbench.errors import explain
from readoutbench_cli.compare import compare
from readoutbench_cli.data import cache, data
from readoutbench_cli.experiment import experiment
from readoutbench_cli.leaderboard import leaderboard
from readoutbench_cli.models import check, extract, list_names, new, train
from readoutbench_cli.papers import cite, repeat
from readoutbench_cli.run import run, score, search


class Commands(click.Group):
    """Shows a mistake that the user can mend as one line, with no traceback."""

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """click would let the second of two options replace the first."""
        found = _, command, rest = super().resolve_command(ctx, args)
        while isinstance(command, click.Group) and rest:
            command = command.get_command(ctx, rest[0])
            rest = rest[1:]
        with suppress(click.NoSuchOption, click.BadOptionUsage, click.BadArgumentUsage):  # reported later
            given = command.make_parser(ctx).parse_args(list(rest))[2] if command else []
            for option in given:
                if given.count(option) > 1 and not option.multiple:
                    raise click.UsageError(f"{option.opts[0]} is given twice; give it once.")
        return found

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the console cannot encode
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Stopped. Finished work is kept: run the same command to go on.", err=True)
            ctx.exit(130)
        except Exception as error:
            message = explain(error)
            if message is None:
                raise
            raise click.ClickException(message) from error


@click.group(
    cls=Commands,
    commands=[
        run,
        list_names,
        search,
        extract,
        score,
        train,
        check,
        new,
        data,
        cache,
        leaderboard,
        compare,
        experiment,
        repeat,
        cite,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="readoutbench")
def main() -> None:
    """What a minimal readout gets from a model's features, and how human-like that is.

    Start with: readoutbench run --rep resnet50 --task contact --size tiny
    """
