"""The page itself: its screens, scripts and style."""

from __future__ import annotations

from importlib import resources
from pathlib import Path
from typing import Any

# In the order in which the page loads them. They are not modules, which a page on disk could not load.
SCRIPTS = tuple(
    f"scripts/{name}.js"
    for name in ("screens", "stimuli", "plugins", "datapipe", "attempt", "saving", "experiment")
)


def write_page(
    folder: Path, design: dict[str, Any], assets: dict[str, str | None], completion_url: str | None
) -> None:
    """`design` is what the scripts read, and `assets` are jsPsych's addresses with their hashes."""
    import jinja2

    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    page = templates.get_template("index.html").render(
        design=design, assets=assets, scripts=SCRIPTS, completion_url=completion_url
    )
    (folder / "index.html").write_text(page, encoding="utf-8")
    (folder / "scripts").mkdir()
    for name in (*SCRIPTS, "style.css"):
        source = resources.files(__package__) / "templates" / name
        (folder / name).write_bytes(source.read_bytes())
