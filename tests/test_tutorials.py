"""Each tutorial, followed from top to bottom as a reader would. It must print what the page shows."""

import re
import runpy
import shlex
from glob import glob
from pathlib import Path

import pytest

from tests.test_docs import ROOT, assert_shows, run

# A block after this comment takes too long, and its commands are only parsed.
NOT_RUN = "<!-- not run by the tests -->\n"
BLOCK = re.compile(rf"({NOT_RUN})?```(\w+)\n(.*?)```", re.DOTALL)
FILE_NAME = re.compile(r"# (\w+\.py)\n")


def expanded(word):
    return sorted(glob(word)) if "*" in word else [word]  # noqa: PTH207 (as a shell expands it)


def shell(block):
    """Returns what the commands print."""
    printed = ""
    for line in block.replace("\\\n", "").splitlines():
        program, *words = shlex.split(line, comments=True)
        if program == "python":
            runpy.run_path(str(ROOT / "docs/examples" / words[0]), run_name="__main__")
        else:
            assert program == "readoutbench"
            printed += run([part for word in words for part in expanded(word)])
    return printed


def python(block):
    """A block that starts with a file's name is saved under it. Any other is run."""
    named = FILE_NAME.match(block)
    if named:
        Path(named[1]).write_text(block)
    else:
        exec(block, {})


def follow(page, tolerance):
    printed = ""
    for not_run, language, block in BLOCK.findall((ROOT / "docs" / page).read_text()):
        if not_run:
            continue
        if language == "sh":
            printed = shell(block)
        elif language == "python":
            python(block)
        elif language == "text":
            assert_shows(printed, block, tolerance)
        elif language == "csv":
            tables = [set(path.read_text().splitlines()) for path in Path().rglob("*.csv")]
            assert any(table >= set(block.splitlines()) for table in tables), block


@pytest.fixture(autouse=True)
def an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setenv("MPLBACKEND", "agg")


def test_scoring_a_model():
    # Another processor rounds otherwise, and one answer of so few moves a score by 0.04.
    follow("tutorial-score-a-model.md", tolerance=0.12)
    assert list(Path("results").glob("*/layers.png"))


def test_asking_whether_a_model_uses_motion():
    follow("tutorial-motion.md", tolerance=0.05)
    assert Path("motion.png").is_file()


@pytest.mark.usefixtures("real_data")
def test_running_a_study():
    follow("tutorial-study.md", tolerance=0.05)
    assert Path("study/index.html").is_file()
    assert list(Path("results").glob("*/people.png"))
