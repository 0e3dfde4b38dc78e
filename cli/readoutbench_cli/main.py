"""The `readoutbench` command."""

from typing import Any

import click

from readoutbench.errors import explain
from readoutbench_cli.data import cache, data
from readoutbench_cli.leaderboard import leaderboard
from readoutbench_cli.models import check, extract, list_names, new, train
from readoutbench_cli.run import run, score, search


class Commands(click.Group):
    """Shows a mistake that the user can mend as one line, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Stopped. Finished work is kept: run the same command to go on.", err=True)
            ctx.exit(130)
        except Exception as error:
            if (message := explain(error)) is None:
                raise
            raise click.ClickException(message) from error


@click.group(
    cls=Commands,
    commands=[run, list_names, search, extract, score, train, check, new, data, cache, leaderboard],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="readoutbench")
def main() -> None:
    """What a minimal readout gets from a model's features, and how human-like that is.

    Start with: readoutbench run --rep resnet50 --task contact --size tiny
    """
