"""The project's own results, and every figure that the README and `docs/papers.md` take from them."""

import json
import re
from functools import cache
from pathlib import Path

from readoutbench import build_leaderboard, load_result
from readoutbench.analysis.naming import marks
from readoutbench.analysis.testbeds import make_testbeds
from readoutbench.indices import indices
from readoutbench.pipeline.record import describe_run
from readoutbench.registry import find_task
from readoutbench.sweeps import plan
from scripts.manual import papers

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "leaderboard/results"
CLOSE = ("contact", "close-calls")
PREDICTION = ("contact-prediction", "simulated")
TWINS = ("red-green", "bounces")
BALL = ("red-green", "smith-red-green")
TURNS = ("sameness", "jost-jansen")
# A heading in the README's table, and the testbed and metric under it.
COLUMNS = {
    "Contact": (CLOSE, "accuracy"),
    "Prediction": (PREDICTION, "accuracy"),
    "Red or green": (TWINS, "accuracy"),
    "Stability": (("stability", "towers"), "accuracy"),
    "Ball like people": (BALL, "human_r"),
    "Towers like people": (("stability", "lerer-towers"), "human_r"),
    "Rotation like people": (TURNS, "rt_r"),
}


@cache
def results():
    found = map(load_result, RESULTS.glob("*.json"))
    return {(one.rep, marks(one), (one.task, one.data), one.readout.name): one for one in found}


def result(rep, testbed, readout="search", variant=()):
    return results().get((rep, variant, testbed, readout))


def cell(name, heading):
    """`name` is such as "`resnet50` (untrained)"."""
    testbed, metric = COLUMNS[heading]
    found = result(name.split("`")[1], testbed, variant=tuple(re.findall(r"\((\w+)\)", name)))
    return f"{found.metrics[metric].value:.2f}" if found else "-"


def widest_margin(heading):
    testbed, metric = COLUMNS[heading]
    scores = [one.metrics[metric] for key, one in results().items() if key[2:] == (testbed, "search")]
    return f"{max(max(score.high - score.value, score.value - score.low) for score in scores):.2f}"


def best_shortcut(testbed):
    return max(scores["accuracy"].value for scores in result("resnet50", testbed).baselines.values())


def test_there_is_one_result_for_each_job_and_readout_on_the_present_versions():
    expected = [
        describe_run(job.rep, job.task, readout, job.settings).command
        for job in plan(ROOT / "leaderboard/board.toml")
        for readout in job.readouts or ("search", "linear")
    ]
    assert sorted(load_result(path).command for path in RESULTS.glob("*.json")) == sorted(expected)
    assert all(one.task_version == find_task(one.task).version for one in results().values())


def test_the_board_builds(tmp_path):
    assert "resnet50" in build_leaderboard([RESULTS], tmp_path).read_text()


def test_the_readme_repeats_the_results():
    text = (ROOT / "README.md").read_text()
    [table] = re.findall(r"^\| `--rep`.*\n(?:\|.*\n)+", text, re.M)
    (_, *headings), _, *rows = (line.strip("| ").split(" | ") for line in table.splitlines())
    for name, *cells in rows:
        assert cells == [cell(name, heading) for heading in headings], name

    ball = result("resnet50", BALL)
    phrases = [
        *(
            f"{index.scores['resnet50'].value:.2f}, where the best shortcuts have {index.shortcut.value:.2f}"
            for index in indices(make_testbeds(results().values()))
        ),
        f"scores {result('pixels', TWINS, variant=('still',)).metrics['accuracy'].value:.2f} on twin scenes",
        f"ahead, which gets {result('resnet50', TWINS).baselines['ahead']['accuracy'].value:.2f}",
        f"correlates at {ball.metrics['human_r'].value:.2f}",
        f"at {result('resnet50', BALL, 'linear').metrics['human_r'].value:.2f} through a linear",
        f"nearer goal earns {ball.baselines['nearer']['human_r'].value:.2f}",
        f"simulation {ball.references['authors_simulation']['human_r'].value:.2f}",
        f"shortcut gets {best_shortcut(CLOSE):.2f}; in prediction, {best_shortcut(PREDICTION):.2f}",
        f"times at {result('resnet50', TURNS).baselines['angle only']['rt_r'].value:.2f}",
        f"{widest_margin('Contact')} for contact",
        f"{widest_margin('Ball like people')} for the ball",
    ]
    rest = " ".join(text.replace(table, "").split())
    for phrase in phrases:
        assert phrase in rest
        rest = rest.replace(phrase, "")
    assert re.findall(r"(?<![\w.])\d+[.,]\d+", rest) == ["3.11"]


def test_the_page_on_the_papers_repeats_the_results():
    page = papers.PAGE.read_text(encoding="utf-8")
    assert papers.filled(page, papers.stored_board()) == page, "run scripts/manual/papers.py"
    [shipped] = ROOT.glob("benchmarks/*/contact/searches/contact-v*-simulated-*.json")
    winner = json.loads(shipped.read_text())["rungs"][-1]
    assert f"reaches {winner['score']:.3f}" in page
    assert f"{winner['parameters']:,} are enough" in page


def test_the_readmes_pictures_are_there():
    pictures = re.findall(r"!\[.*?\]\((.*?)\)", (ROOT / "README.md").read_text())
    assert len(pictures) == 5 and all((ROOT / name).is_file() for name in pictures)
