"""The `compare` command."""

from pathlib import Path

import click

from readoutbench_cli import options

SHOWN = 10


@click.command("compare")
@click.argument("a", type=click.Path(path_type=Path))
@click.argument("b", type=click.Path(path_type=Path))
@click.option("--metric", metavar="M", help="The metric to compare.  [default: the headline]")
@options.as_json
def compare(a: Path, b: Path, metric: str | None, as_json: bool) -> None:
    """Test one result against another on the same items.

    A and B are result files. Prints the verdict, A minus B with its 95% interval and p, overall and by
    scenario, and the items on which they disagree. If one is the other's `--control still`, the verdict says
    whether the model uses motion.
    """
    from readoutbench.analysis.wording import plain, score_text
    from readoutbench.commands.compare import compare
    from readoutbench_cli.tables import show

    found = compare(a, b, metric)
    if as_json:
        click.echo(found.model_dump_json())
        return
    scores = [[f"A: {found.a}", score_text(found.scores[0])], [f"B: {found.b}", score_text(found.scores[1])]]
    parts = [[name, part.summary] for name, part in found.by_scenario.items() if len(found.by_scenario) > 1]
    notes = [*filter(None, [found.difference.note]), *found.notes]
    notes += ["The scenarios' p values are not corrected for their number."] if parts else []
    sections = [scores, [["A minus B", found.summary]], parts]
    click.echo(found.verdict)
    show("Paired comparison", ["", f"{found.metric} [95% interval]"], sections, notes)
    if lines := found.disagreements:
        wins = [line.get("right") for line in lines]
        counts = f"Only A is right on {wins.count('a')} items, and only B on {wins.count('b')}. "
        title = f"{counts if wins[0] else ''}Furthest apart"
        show(title, list(lines[0]), [[list(map(plain, line.values())) for line in lines[:SHOWN]]])
