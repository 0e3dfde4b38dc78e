import getpass
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import readoutbench
from readoutbench import UserError
from readoutbench.pipeline.planning import plan
from readoutbench.readouts import TransformerReadout
from readoutbench_cli.main import main
from tests.lab_videos import MODEL, arguments, make_lab
from tests.sliding import Strips


@pytest.fixture
def job(tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(tmp_path)
    return make_lab(tmp_path)


def test_a_model_runs_again_only_if_its_code_or_a_stimulus_changes(job, capsys):
    def ran(**changes):
        readoutbench.run(**job | changes)
        return "model ran" in "".join(capsys.readouterr())

    assert ran()
    assert not ran() and not ran(seed=1) and not ran(readout="paper")
    Path("model.py").write_text(MODEL.replace("1.0", "2.0"))
    assert ran()
    with Path("lab/0003.mp4").open("ab") as video:
        video.write(b"\0\0\0\x08free")
    assert ran()


def test_a_live_object_is_cached_and_row_order_changes_nothing(job):
    (first,) = readoutbench.run(**job | {"rep": Strips()})
    header, *rows = Path("lab/videos.csv").read_text().splitlines()
    Path("lab/videos.csv").write_text("\n".join([header, *rows[::-1]]))
    (second,) = readoutbench.run(**job | {"rep": (again := Strips())})
    assert first == second and not again.seen and first.rep == "Strips"


def test_a_result_can_be_shared_and_its_command_repeats_it(job, tmp_path):
    (result,) = readoutbench.run(**job, seed=2, pca=False)
    (path,) = Path("results").glob("*.json")
    for text in (path.read_text(), path.with_suffix(".html").read_text()):
        assert str(tmp_path) not in text and f"/{getpass.getuser()}" not in text
    assert readoutbench.load_result(path) == result
    repeat = CliRunner().invoke(main, [*shlex.split(result.command)[1:], "--json"])
    assert json.loads(repeat.stdout)[0]["items"] == result.items


def test_different_results_never_share_a_file(job):
    readoutbench.run(**job)
    readoutbench.run(**job)
    Path("model.py").write_text(MODEL.replace("mean(1)", "max(1)"))
    readoutbench.run(**job)
    assert len(list(Path("results").glob("*.json"))) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rep": "pointcloud"}, "needs scenes"),
        ({"layer": "outptu"}, "Did you mean 'output'"),
        ({"readout": "liner"}, "Did you mean 'linear'"),
        ({"task": "contact-prediction"}, "cutoff_frame"),
        ({"data": "simulatd"}, "Did you mean 'simulated'"),
        ({"sise": "tiny"}, "Did you mean 'size'"),
        ({"device": "cuda:99"}, "not available"),
        ({"humans": "nobody.csv"}, "does not exist"),
    ],
)
def test_wrong_pairings_are_refused_before_the_model_runs(job, capsys, changes, message):
    with pytest.raises(UserError, match=message):
        readoutbench.run(**job | changes)
    assert "model ran" not in "".join(capsys.readouterr())


def test_a_feature_file_keeps_its_precision_and_is_refused_for_other_frames_or_splits(job):
    rep = job.pop("rep")
    rest = {"task": "contact", "data": job["data"]}
    readoutbench.extract(rep, "half.h5", precision="bf16", **rest)
    assert readoutbench.run("half.h5", **job)[0].provenance["precision"] == "bf16"
    readoutbench.extract(rep, "short.h5", "lab", data_option={"snippet_seconds": "0.05"})
    with pytest.raises(UserError, match="other frames"):
        readoutbench.run("short.h5", **job)
    table = Path("lab/videos.csv")
    table.write_text(table.read_text().replace("train", "test", 2))
    with pytest.raises(UserError, match=r"other data|lacks"):
        readoutbench.run("half.h5", **job)


def test_numpy_seeds_will_do(job):
    assert [result.seed for result in readoutbench.run(**job, seed=np.arange(2))] == [0, 1]


def test_the_order_of_tasks_changes_no_score(job, tmp_path, monkeypatch):
    pd.read_csv("lab/videos.csv").assign(cutoff_frame=16).to_csv("lab/videos.csv", index=False)

    def scores(*tasks):
        monkeypatch.setenv("READOUTBENCH_CACHE", str(tmp_path / tasks[0]))
        return {
            result.task: result.items
            for result in readoutbench.run(**job | {"task": tasks, "readout": TransformerReadout(1, 1, 8)})
        }

    assert scores("contact", "contact-prediction") == scores("contact-prediction", "contact")


class Unsteady(Strips):
    def encode(self, batch):
        return {name: values - values.mean(0) for name, values in super().encode(batch).items()}


def test_a_model_that_fails_its_checks_is_refused_before_the_long_work(job):
    with pytest.raises(UserError, match="batch independence"):
        readoutbench.run(**job | {"rep": (rep := Unsteady())})
    assert sum(rep.seen) < 30


@pytest.mark.parametrize(
    "wrong",
    [
        {"pca": 64},
        {"pca": 1},
        {"grid": 2.5},
        {"grid": True},
        {"seed": "1"},
        {"layer": 3},
        {"rep_option": "a"},
        {"task": 3},
        {"out": 3},
        {"rep": 3},
        {"readout": 3},
        {"data": 3},
        {"rep": {}},
    ],
    ids=str,
)
def test_a_wrong_type_is_the_users_error(job, wrong):
    with pytest.raises(UserError):
        readoutbench.run(**job | wrong)


def test_an_option_given_twice_is_refused(job):
    shown = CliRunner().invoke(
        main, ["run", "--rep", "pixels", "--task", "contact", "--grid", "2", "--grid", "4"]
    )
    assert shown.exit_code == 2 and "--grid is given twice" in shown.stderr


def test_models_take_the_names_that_they_are_given(job):
    first, second = readoutbench.run(**job | {"rep": {"step 10": Strips(), "<b>": Strips(2)}})
    assert (first.rep, second.rep, first.command) == ("step 10", "<b>", "")
    assert len(repr(first)) < 120 and "&lt;b&gt;" in second._repr_html_()
    assert "--name mine" in readoutbench.run(**job, name="mine")[0].command
    with pytest.raises(UserError, match="2 models"):
        readoutbench.run(**job | {"rep": [Strips(), Strips(2)]}, name="one")


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["a/step100.pt", "a/step20.pt", "a/step0.5"], ["step0.5", "step20", "step100"]),
        (["run10/best.pt", "run9/best.pt"], ["run9/best", "run10/best"]),
    ],
)
def test_checkpoints_are_named_by_their_files_in_natural_order(files, names):
    assert [one.name for one in plan(None, "resnet50", "contact", weights=files)] == names


def test_several_runs_start_with_a_summary_whatever_the_console_can_encode(job):
    words = [*arguments(job), "--seed", "0", "--seed", "1", "--name", "caf\u00e9 \u4e00"]
    shown = CliRunner(charset="ascii").invoke(main, ["run", *words], catch_exceptions=False).stdout
    summary, *tables = shown.split("caf\\xe9 \\u4e00 has accuracy ")
    assert summary.startswith("Summary") and summary.count("caf") == len(tables) == 2
