"""A whole leaderboard, written as the files of a static site."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from readoutbench.analysis.collecting import SITE_DATA, Source, collect, expand, folders_of
from readoutbench.analysis.ranking import rank
from readoutbench.analysis.testbeds import Testbed, make_testbeds
from readoutbench.errors import UserError
from readoutbench.leaderboard import pages, records
from readoutbench.pages.pictures import Pictures
from readoutbench.pages.rendering import SIGNATURE, write
from readoutbench.pages.site import GLOSSARY, Site, model_colours

EXPORTS = {
    "leaderboard.md": records.as_markdown,
    "leaderboard.csv": records.as_csv,
    "leaderboard.tex": records.as_latex,
    SITE_DATA: records.as_json,
}


def build_leaderboard(results: Source | Iterable[Source], out: str | Path) -> Path:
    """Write a static site and its tables into `out`, and return the path of `index.html`.

    `results` are result files, folders that hold them at any depth, or `Result` objects. Pictures come from
    the folder `stimuli` beside the files, where there is one. Pages link to the manual if `out/manual`
    holds it.
    """
    sources = list(expand(results))
    return write_site(make_testbeds(collect(sources)), Pictures(folders_of(sources)), Path(out))


def _is_ours(page: Path) -> bool:
    with page.open(encoding="utf-8", errors="replace") as stream:
        return stream.read(len(SIGNATURE)) == SIGNATURE


def write_site(testbeds: Sequence[Testbed], pictures: Pictures, out: Path) -> Path:
    index = out / "index.html"
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file; give a folder for the leaderboard.")
    if not (index.is_file() and _is_ours(index)):
        for path in (index, *(out / name for name in EXPORTS)):
            if path.exists():
                raise UserError(
                    f"{path} is not from an earlier leaderboard; move it, or choose another folder."
                )

    for testbed in testbeds:
        rank(testbed)
    site = Site(pictures, model_colours(testbeds), is_board=True, has_manual=(out / GLOSSARY).is_file())
    written = {write(out / address, page) for address, page in pages.site_pages(site, testbeds)}
    for name, export in EXPORTS.items():
        write(out / name, export(testbeds))
    for folder in ("tasks", "models", "rows"):
        for page in (out / folder).glob("*.html"):
            if page not in written and page.is_file() and _is_ours(page):
                page.unlink()
    return index
