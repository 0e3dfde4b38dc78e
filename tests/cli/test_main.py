import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from readoutbench_cli.main import main
from tests.lab_videos import arguments, make_lab

FIXTURE = Path(__file__).parents[1] / "fixtures" / "result-format-1.json"


def cli(*words):
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


def heavy_imports(*commands):
    script = (
        "import sys, readoutbench; from readoutbench_cli.main import main\n"
        f"for words in {commands!r}: main(words, standalone_mode=False)\n"
        "print({'torch', 'transformers', 'timm', 'mujoco', 'mitsuba'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return done.stdout.splitlines()[-1]


def test_help_list_and_leaderboard_load_nothing_heavy(tmp_path):
    assert (
        heavy_imports(["--help"], ["list"], ["leaderboard", str(FIXTURE), "--out", str(tmp_path)]) == "set()"
    )


def test_the_main_job_runs_and_a_repeat_loads_nothing_heavy(tmp_path):
    words = ["run", "--rep", "resnet50", "--task", "contact", "--size", "tiny", "--out", str(tmp_path)]
    shown = cli(*words)
    search, linear = json.loads(cli(*words, "--json").stdout)
    assert (search["readout"]["name"], linear["readout"]["name"]) == ("search", "linear")
    assert (
        f"{search['metrics']['accuracy']['value']:.3f} [" in shown.stdout and "never ranked" in shown.stdout
    )
    assert (
        len(set(search["items"]["prediction"])) > 20
        and "resnet50.a1_in1k" in search["provenance"]["model"]["weights"]
    )
    assert set(search["baselines"]) == {
        "chance",
        "first_frame",
        "last_frame",
        "red_motion",
        "pixel_gap",
        "video_length",
    }
    assert len(search["by_scenario"]) == 7 and not search["ranked"] and not search["ceilings"]
    assert heavy_imports(words) == "set()"


def test_the_point_cloud_beats_chance_and_the_first_frame(tmp_path):
    words = ["run", "--rep", "pointcloud", "--task", "contact", "--size", "tiny", "--readout", "search"]
    # The sample's own 56 videos are too few to learn a point-wise network from; its search has 210.
    data = ["--data", "simulated", "--data-option", "train=search"]
    (result,) = json.loads(cli(*words, *data, "--out", tmp_path, "--json").stdout)
    assert result["metrics"]["snippet_accuracy"]["low"] > 0.5 and result["input"] == "scene"
    assert result["metrics"]["auc"]["value"] > result["baselines"]["first_frame"]["auc"]["value"]


def test_search_prints_and_plots_its_rungs(tmp_path):
    shown = cli("search", "--task", "contact", "--size", "tiny", "--criterion", "0.6", "--out", tmp_path)
    assert "chosen" in shown.stdout and "criterion 0.6000" in shown.stdout
    assert next(tmp_path.glob("*.png")).read_bytes().startswith(b"\x89PNG")


def test_a_mistake_is_one_line():
    shown = cli("run", "--rep", "resnet", "--task", "contact")
    assert shown.exit_code == 1 and len(shown.stderr.splitlines()) == 1 and "'resnet50'?" in shown.stderr


@pytest.fixture
def words(tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(tmp_path)
    return arguments(make_lab(tmp_path))


def test_a_dry_run_estimates_and_leaves_no_result(words):
    (cost,) = json.loads(cli("run", *words, "--dry-run", "--json").stdout)
    assert cost["seconds"] > 0 and cost["disk_bytes"] > 0 and cost["download_bytes"] == 0
    assert not Path("results").exists() and "features" not in cli("cache", "list").stdout


def test_prune_says_what_it_costs_and_the_result_comes_back(words):
    before = json.loads(cli("run", *words, "--json").stdout)[0]
    assert "time to rebuild" in cli("cache", "prune").stdout and "features" not in cli("cache", "list").stdout
    assert json.loads(cli("run", *words, "--json").stdout)[0]["items"] == before["items"]
