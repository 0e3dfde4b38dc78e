"""Tables for the terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from readoutbench.ladder import describe
from readoutbench.progress import duration

if TYPE_CHECKING:
    from readoutbench.cache.housekeeping import Holding
    from readoutbench.commands.estimate import Cost
    from readoutbench.results import Rung, Search

Rows = Iterable[Sequence[str]]
MOST_COLUMNS = 100


def show(title: str, header: Sequence[str], sections: Iterable[Rows], notes: Iterable[str] = ()) -> None:
    # Without markup, brackets in a model's name stay text.
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, MOST_COLUMNS) if console.is_terminal else MOST_COLUMNS
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for section in sections:
        rows = list(section)
        if rows and table.row_count:
            table.add_row("")
        for row in rows:
            table.add_row(*row)
    console.print(title, style="bold")
    console.print(table)
    for note in notes:
        console.print(f"Note: {note}")
    console.print()


def _rung_row(rung: Rung, search: Search) -> list[str]:
    state = "stopped early" if rung.stopped_early else ""
    if rung.shape == search.chosen:
        state = "chosen"
    return [describe(rung.shape), f"{rung.parameters:,}", f"{rung.score:.4f}", state]


def print_search(search: Search, title: str = "Readout search") -> None:
    if search.criterion is not None:
        title += f": criterion {search.criterion:.4f} on {search.trials:,} validation trials"
    if search.needed not in (None, search.criterion):
        title += f", so a rung needs {search.needed:.4f}"
    notes = [search.note] if search.note else []
    if search.shipped == search.chosen:
        notes.append("This agrees with the search that ships with the dataset.")
    elif search.shipped:
        notes.append(
            f"This disagrees with the search that ships with it. That chose {describe(search.shipped)}."
        )
    rows = [_rung_row(rung, search) for rung in search.rungs]
    show(title, ["readout", "parameters", search.metric, ""], [rows], notes)


def print_costs(costs: Sequence[tuple[str, Cost]]) -> None:
    rows = [[job, duration(c.seconds), decimal(c.disk_bytes), decimal(c.download_bytes)] for job, c in costs]
    notes = ["Rough figures for what the cache lacks. Runs that share stimuli or features each count them."]
    notes += [note for _, cost in costs for note in cost.notes]
    show("Estimate", ["run", "time", "disk", "download"], [rows], dict.fromkeys(notes))


def print_holdings(title: str, holdings: Sequence[Holding]) -> None:
    rows = [[s.kind, f"{s.files:,}", decimal(s.bytes), f"about {duration(s.seconds)}"] for s in holdings]
    show(
        f"{title}: {decimal(sum(s.bytes for s in holdings))}",
        ["kind", "files", "size", "time to rebuild"],
        [rows],
    )
