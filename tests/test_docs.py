"""The manual's commands and examples. Those that take minutes or need downloads are parsed, not run."""

import math
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import readoutbench
from readoutbench.sweeps import plan
from readoutbench_cli.main import main
from tests.sliding import Strips

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NUMBER = re.compile(r"-?\d+\.\d+")
CHOSEN_LAYER = re.compile(r" \*|(?<= at )layer\d")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def commands(text):
    lines = [shlex.split(line, comments=True) for line in text.replace("\\\n", "").splitlines()]
    return [words[words.index("readoutbench") + 1 :] for words in lines if "readoutbench" in words]


def run(words):
    done = CliRunner().invoke(main, words, catch_exceptions=False)
    assert done.exit_code == 0, (words, done.stderr)
    return done.stdout


def wording(line):
    """What stays the same where another processor gives other scores."""
    return " ".join(NUMBER.sub("0", CHOSEN_LAYER.sub("", line)).split())


def numbers(line):
    return list(map(float, NUMBER.findall(line)))


def assert_shows(printed, excerpt, tolerance):
    lines = {wording(line): numbers(line) for line in printed.splitlines()}
    for line in filter(None, excerpt.splitlines()):
        assert lines.get(wording(line)) == pytest.approx(numbers(line), abs=tolerance), (line, printed)


def parse(words):
    command = main
    while isinstance(command, click.Group):
        command = command.commands[words.pop(0)]
    command.make_context("readoutbench", words)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    for words in commands("".join(blocks(page, "sh"))):
        parse(words)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


def test_the_first_release_s_examples_still_parse():
    examples = commands((ROOT / "tests/fixtures/commands-0.1.sh").read_text())
    assert examples
    for words in examples:
        parse(words)


def test_the_sweep_file():
    Path("sweep.toml").write_text(blocks("clusters.md", "toml")[0])
    assert len(plan("sweep.toml")) == 2 * 3 * (2 * 2 + 1)


def test_every_command_and_function_is_in_the_table():
    rows = re.findall(r"^\|.*\|(.*)\|(.*)\|$", (ROOT / "docs/getting-started.md").read_text(), re.MULTILINE)
    listed, functions = (set(re.findall(r"`(\w+)`", "".join(column))) for column in zip(*rows, strict=True))
    assert listed == set(main.commands)
    assert functions == {name for name in readoutbench.__all__ if name.islower()}


def test_every_public_name_is_in_the_api_reference():
    listed = re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert set(readoutbench.__all__) <= set(listed)


def test_the_glossary_has_every_term_that_the_board_links_to():
    templates = ROOT / "readoutbench/leaderboard/templates"
    terms = re.findall(r'call word\("(.*?)"\)', (templates / "words.html").read_text())
    headings = re.findall(r"^## (.*)", (ROOT / "docs/glossary.md").read_text(), re.MULTILINE)
    assert terms and set(terms) <= set(headings)


def test_getting_started():
    for words in commands("".join(blocks("getting-started.md", "sh"))):
        run(words)
    assert "resnet50" in Path("site/index.html").read_text() and Path("preview/close-calls-clip.mp4").exists()
    exec(blocks("getting-started.md", "python")[0], found := {})
    assert found["accuracy"].low < found["accuracy"].value < found["accuracy"].high


def test_the_tables_of_answers():
    videos, _, long, wide = blocks("your-files.md", "csv")
    Path("videos.csv").write_text(videos)
    Path("model.csv").write_text("stimulus,probability\ntake01.mp4,0.9\ntake02.mp4,0.2\ntake03.mp4,0.4\n")
    for table, options, share in ((long, {}, 1 / 2), (wide, {"wide": "people"}, 2 / 3)):
        Path("people.csv").write_text(table)
        result = readoutbench.score(
            "model.csv", "contact", data=".", humans="people.csv", humans_option=options
        )
        assert result.items["human"] == [pytest.approx(share), 0, None]


def test_features_made_elsewhere():
    export, score = commands(next(one for one in blocks("your-files.md", "sh") if "data export" in one))
    run(export)
    exec(blocks("your-files.md", "python")[0], {})
    assert "angle_r" in run(score)


def test_a_third_task_installs_from_outside_and_reaches_the_board(tmp_path, monkeypatch):
    package = tmp_path / "package"
    package.mkdir()
    (package / "bars.py").write_text(blocks("adding-a-task.md", "python")[0])
    backend = '[build-system]\nrequires = []\nbuild-backend = "hatchling.build"\n'
    (package / "pyproject.toml").write_text(backend + blocks("adding-a-task.md", "toml")[0])
    install = ["install", "--no-index", "--no-build-isolation", "--target", "installed", str(package)]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    monkeypatch.syspath_prepend(tmp_path / "installed")
    assert "Does the bar lean" in run(["list", "tasks"])
    searched, _ = readoutbench.run(Strips(), "bars", layer="all")
    assert searched.search.solved and searched.search.rungs and searched.layer == "strips"
    assert searched.metrics["accuracy"].value > 0.9 > searched.baselines["steepness"]["accuracy"].value
    run(["leaderboard"])
    assert "bars" in Path("site/leaderboard.md").read_text()


@pytest.mark.parametrize(
    ("page", "file", "lines"),
    [("readout", "probe.py", 16), ("dataset", "squares.py", 40), ("task", "bars.py", 60)],
)
def test_plugins_from_outside(page, file, lines):
    Path(file).write_text(code := blocks(f"adding-a-{page}.md", "python")[0])
    assert len(code.splitlines()) <= lines
    for words in commands(blocks(f"adding-a-{page}.md", "sh")[0]):
        run(words)
    results = [readoutbench.load_result(path) for path in Path("results").glob("*.json")]
    assert all(file in result.command for result in results) and results
    if page == "readout":
        assert {r.readout.name: r.readout.parameters for r in results}["probe.py:best_place"] == 129
    else:
        assert all(result.metrics["accuracy"].value > 0.9 for result in results)


def test_a_task_with_a_method_of_its_own():
    (result,) = readoutbench.run("pixels", f"{ROOT}/tests/own_method.py:Bars")
    assert result.metrics["accuracy"].value == 1
    run(["leaderboard"])


def test_the_training_loop(tmp_path, monkeypatch):
    monkeypatch.setenv("READOUTBENCH_DATA", str(tmp_path))
    exec(blocks("suite.md", "python")[0], found := {})
    assert -1 < found["scores"]["ability"] < 1 and math.isnan(found["scores"]["likeness"])
