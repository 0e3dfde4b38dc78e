"""The project's own results, and every figure that the README and `docs/papers.md` take from them."""

import json
import re
from functools import cache
from pathlib import Path

import pytest

from readoutbench import build_leaderboard, load_result
from readoutbench.pipeline.record import describe_run
from readoutbench.sweeps import plan
from scripts.manual import papers

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "leaderboard/results"
CLOSE = ("contact", "close-calls")
PREDICTION = ("contact-prediction", "simulated")
PHOTOGRAPHS = ("stability", "lerer-towers")
TURNS = ("sameness", "jost-jansen")
# A heading in a table of models, and the testbed, readout and metric under it.
COLUMNS = {
    "Contact": (CLOSE, "search", "accuracy"),
    "Prediction": (PREDICTION, "search", "accuracy"),
    "Stability": (("stability", "towers"), "search", "accuracy"),
    "Towers like people, r": (PHOTOGRAPHS, "search", "human_r"),
    "Rotation like people, r": (TURNS, "search", "rt_r_beyond_angle"),
}


@cache
def results():
    def key(one):
        readout = one.readout.name + " --no-pca" * ("--no-pca" in one.command)
        return one.rep, "--untrained" in one.command, (one.task, one.data), readout

    return {key(one): one for one in map(load_result, RESULTS.glob("*.json"))}


def result(rep, testbed, readout="search", untrained=False):
    return results().get((rep, untrained, testbed, readout))


def cell(name, heading, show):
    testbed, readout, metric = COLUMNS[heading]
    found = result(name.split("`")[1], testbed, readout, "untrained" in name)
    return show(found.metrics[metric]) if found else "-"


def without_tables(text, show):
    """Checks each table of models, and returns the rest."""
    for table in (tables := re.findall(r"^\| `--rep`.*\n(?:\|.*\n)+", text, re.M)):
        (_, *headings), _, *rows = (line.strip("| ").split(" | ") for line in table.splitlines())
        for name, *cells in rows:
            assert cells == [cell(name, heading, show) for heading in headings], name
        text = text.replace(table, "")
    assert tables
    return " ".join(text.split())


def figures_left(text, phrases):
    for phrase in phrases:
        assert phrase in text
        text = text.replace(phrase, "")
    return set(re.findall(r"(?<![\w.])\d+[.,]\d+", text))


def test_there_is_one_result_for_each_job_and_readout():
    expected = [
        describe_run(job.rep, job.task, readout, job.settings).command
        for job in plan(ROOT / "leaderboard/board.toml")
        for readout in job.readouts or ("search", "linear")
    ]
    assert sorted(load_result(path).command for path in RESULTS.glob("*.json")) == sorted(expected)


@pytest.fixture(scope="module")
def close_calls(tmp_path_factory):
    index = build_leaderboard([RESULTS], tmp_path_factory.mktemp("site"))
    tables = json.loads(index.with_name("leaderboard.json").read_text())["tables"]
    wanted = ("close-calls", "search", "frames")
    return next(one for one in tables if (one["data"], one["readout"], one["input"]) == wanted)


def test_the_readme_repeats_the_results(close_calls):
    text = without_tables((ROOT / "README.md").read_text(), lambda score: f"{score.value:.2f}")
    testbeds = CLOSE, PREDICTION, PHOTOGRAPHS, TURNS
    contact, openings, towers, turns = (result("resnet50", testbed) for testbed in testbeds)
    phrases = [
        f"separate {close_calls['separated_pairs']} of {close_calls['pairs']} pairs",
        f"shortcut gets {max(one['accuracy'].value for one in contact.baselines.values()):.2f}",
        f"in prediction, {max(one['accuracy'].value for one in openings.baselines.values()):.2f}",
        f"right answer earns {towers.baselines['true_label']['human_r'].value:.2f}",
        f"the ceiling is {towers.ceilings['human_r'].value:.2f}",
        f"the ceiling is {turns.ceilings['rt_r_beyond_angle'].value:.2f}",
    ]
    for testbed, metric in [(CLOSE, "accuracy"), (PHOTOGRAPHS, "human_r")]:
        scores = [one.metrics[metric] for key, one in results().items() if key[2:] == (testbed, "search")]
        phrases.append(f"{max(max(s.high - s.value, s.value - s.low) for s in scores):.2f} for")
    assert figures_left(text, phrases) == {"3.11"}
    assert 2 * close_calls["separated_pairs"] >= close_calls["pairs"]


def test_the_page_on_the_papers_repeats_the_results():
    page = papers.PAGE.read_text(encoding="utf-8")
    assert papers.filled(page, papers.stored_board()) == page, "run scripts/manual/papers.py"
    [shipped] = ROOT.glob("benchmarks/*/contact/searches/contact-v*-simulated-*.json")
    winner = json.loads(shipped.read_text())["rungs"][-1]
    assert f"reaches {winner['score']:.3f}" in page
    assert f"{winner['parameters']:,} are enough" in page


def test_the_readmes_pictures_are_there():
    pictures = re.findall(r"!\[.*?\]\((.*?)\)", (ROOT / "README.md").read_text())
    assert len(pictures) == 4 and all((ROOT / name).is_file() for name in pictures)
