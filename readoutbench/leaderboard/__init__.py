"""Leaderboards and model pages, made from results and nothing else."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from readoutbench.cache import atomic
from readoutbench.leaderboard.pages import model_page
from readoutbench.leaderboard.tables import make_tables
from readoutbench.results import Result

__all__ = ["build_leaderboard", "write_model_page"]


def build_leaderboard(results: str | Path | Result | Iterable[str | Path | Result], out: str | Path) -> Path:
    """Write a static site and its tables into `out`, and return the path of `index.html`.

    `results` are result files, folders that hold them at any depth, or `Result` objects.
    """
    # Ranking needs numpy and SciPy, which the page that every run leaves does without.
    from readoutbench.leaderboard.collect import collect
    from readoutbench.leaderboard.site import ranked_tables, write_site

    return write_site(ranked_tables(collect(results)), Path(out))


def write_model_page(result: Result, path: str | Path) -> Path:
    """Write one result as a self-contained page."""
    [table] = make_tables([result])
    with atomic(Path(path)) as draft:
        draft.write_text(model_page([(table, table.rows[0])], on_board=False), encoding="utf-8")
    return Path(path)
