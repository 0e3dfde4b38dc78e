"""The page that a run leaves beside its result."""

from __future__ import annotations

from pathlib import Path

from readoutbench.analysis.testbeds import make_testbeds
from readoutbench.pages.pictures import Pictures
from readoutbench.pages.rendering import templates, write
from readoutbench.pages.site import Site, model_colours
from readoutbench.results import Result


def write_result_page(result: Result, path: str | Path) -> Path:
    """Write one result as a self-contained page."""
    [testbed] = make_testbeds([result])
    [table] = testbed.tables
    site = Site(Pictures([Path(path).parent]), model_colours([testbed]))
    template = templates().get_template("row.html")
    page = template.render(site=site, root="", testbed=testbed, table=table, row=table.rows[0], motion=[])
    return write(Path(path), page)
