"""A small installable package to start a plugin from."""

from __future__ import annotations

import re
from pathlib import Path
from string import Template

from readoutbench.errors import UserError, unknown
from readoutbench.registry.entry_points import installed

NAME = re.compile(r"[A-Za-z]([A-Za-z0-9_-]{0,62}[A-Za-z0-9])?")
CHECKERS_COMMENT = re.compile(r"  # (type|noqa): .*")
# For each kind: the file in `templates/` that it starts from, and what it registers.
STARTS = {
    "representation": ("representation", "Plugin"),
    "readout": ("readout", "Plugin"),
    "dataset": ("dataset", "Bars"),
    "task": ("dataset", "Upright"),
}
FILES = {
    "pyproject.toml": """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "$package"
version = "0.1.0"
dependencies = ["numpy", "readoutbench"]

[project.entry-points."readoutbench.${kind}s"]
$name = "$package:$factory"
""",
    "README.md": """\
# $name

A $kind for readoutbench, in `$package/__init__.py`. `readoutbench list` imports that module, so import
heavy libraries inside the functions that use them. Try it with `pip install -e . && pytest`.
""",
    "$package/__init__.py": "$code",
    "tests/test_$package.py": """\
import readoutbench


def test_passes_the_checks():
    assert "determinism" in readoutbench.check("$name", kind="$kind")
""",
}


def new_plugin(name: str, folder: str | Path = ".", kind: str = "representation") -> Path:
    """Write the package `folder/name`, which registers the plugin `name`, and return its path."""
    if not NAME.fullmatch(name):
        raise UserError(
            f"{name!r} cannot name a plugin; use up to 64 letters, digits, - and _, as in my-model."
        )
    if kind not in STARTS:
        raise unknown("kind of plugin", kind, STARTS)
    if name in installed(kind).names:
        raise UserError(f"A {kind} named {name!r} is already installed; choose another name.")
    root = Path(folder).expanduser() / name
    try:
        root.mkdir(parents=True)
    except FileExistsError as error:
        raise UserError(f"{root} already exists; choose another name or folder.") from error
    # The suffix keeps a plugin named after a library from hiding that library.
    suffix = "rep" if kind == "representation" else kind
    package = f"{name.lower().replace('-', '_')}_{suffix}"
    template, factory = STARTS[kind]
    code = (Path(__file__).parent / "templates" / f"{template}.py").read_text()
    code = CHECKERS_COMMENT.sub("", code)
    words = {"name": name, "package": package, "kind": kind, "code": code, "factory": factory}
    for file, text in FILES.items():
        path = root / Template(file).substitute(words)
        path.parent.mkdir(exist_ok=True)
        path.write_text(Template(text).substitute(words))
    return root
