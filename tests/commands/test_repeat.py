import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import readoutbench
from readoutbench import UserError
from readoutbench.commands import repeat as repeating
from readoutbench.commands.repeat import repeat
from readoutbench.evaluation import fitting
from readoutbench_cli.papers import repeat as command
from tests.lab_videos import make_lab
from tests.sliding import Strips, sliding

FIXTURES = Path(__file__).parents[1] / "fixtures" / "results-format-1"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("repeat"))
        return folder, readoutbench.run(**make_lab("."), out=None)[0]


@pytest.fixture
def result(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made[0], tmp_path / "copy"))
    return made[1]


def edited(result, **parts):
    return result.model_copy(update={"run": result.run.model_copy(update=parts)})


def test_it_fits_again_and_agrees_although_a_package_has_changed(result, monkeypatch):
    fits = []
    fit = fitting.fit
    monkeypatch.setattr(fitting, "fit", lambda *given: fits.append(1) or fit(*given))
    packages = result.provenance["packages"] | {"torch": "0.1"}
    older = result.model_copy(update={"provenance": result.provenance | {"packages": packages}})
    done = CliRunner().invoke(command, [str(older.save(".")), "--run-code", "--json"])
    found = json.loads(done.stdout)
    assert (done.exit_code, found["agrees"], len(fits)) == (0, True, 1)
    assert [line.split(", is")[0] for line in found["changes"]] == ["torch: was 0.1"]


def test_another_model_and_other_data_are_named_and_fail(result):
    Path("model.py").write_text(Path("model.py").read_text().replace(".mean(1)", ".max(1)"))
    pd.read_csv("lab/videos.csv").iloc[:-1].to_csv("lab/videos.csv", index=False)
    done = CliRunner().invoke(command, [str(result.save(".")), "--run-code"])
    assert done.exit_code == 1 and done.stdout.startswith("It does not agree.")
    for words in (
        "were 8, are 7; only one run has 0021",
        "prediction: differs",
        "fingerprint:",
        "data version:",
    ):
        assert words in done.stdout


@pytest.mark.parametrize("spec", ["marker.py", "marker.py:build"])
@pytest.mark.parametrize("part", ["rep", "task", "readout", "data"])
def test_a_python_file_that_a_result_names_is_not_run(result, part, spec):
    Path("marker.py").write_text("open('ran', 'w').close()")
    parts = {"rep": "pixels"} | ({"settings": {"data": spec}} if part == "data" else {part: spec})
    with pytest.raises(UserError, match=f"Its {part} is {spec}.*--run-code"):
        repeat(edited(result, **parts))
    readoutbench.draw_figures(edited(result, **parts).model_copy(update={"layers": {}, "layer": None}), "out")
    assert not Path("ran").exists()


def test_live_objects_must_be_given_again():
    data = sliding()
    (result,) = readoutbench.run(Strips(), "contact-prediction", "linear", None, data=data, layer="strips")
    for given, part in (({}, "rep"), ({"rep": Strips()}, "data")):
        with pytest.raises(UserError, match=f"Its {part} was a live Python object"):
            repeat(result, **given)
    assert repeat(result, rep=Strips(), data=data).agrees


def test_an_older_version_of_the_task_is_refused():
    with pytest.raises(UserError, match="made with version 1 of the task sameness"):
        repeat(next(FIXTURES.glob("sameness-polycubes-*")))


@pytest.mark.parametrize("rep", ["resnet50", "timm:resnet18", "hf:owner/name@main"])
def test_the_recorded_revision_is_asked_for(result, monkeypatch, rep):
    jobs = []
    monkeypatch.setattr(repeating, "run_job", lambda job, *_, **__: jobs.append(job) or [result])
    repeat(edited(result, rep=rep).model_copy(update={"provenance": {"model": {"revision": "abc"}}}))
    assert (jobs[0].rep, jobs[0].settings.rep_option) == (rep.removesuffix("@main"), {"revision": "abc"})


def test_predictions_are_scored_again_and_a_data_frame_scores_as_its_file(result):
    table = pd.DataFrame({"stimulus": result.items["id"], "probability": [n / 7 for n in range(8)]})
    table.to_csv("p.csv", index=False)
    saved, live = (
        readoutbench.score(one, "contact", data="lab") for one in ("p.csv", table.set_index("stimulus"))
    )
    assert live.items == saved.items and (live.command, live.pca, live.readout.parameters) == ("", None, None)
    assert repeat(saved).agrees
    table.assign(probability=1 - table["probability"]).to_csv("p.csv", index=False)
    assert "prediction: differs for 8 of 8" in str(repeat(saved))
    Path("p.csv").rename("moved.csv")
    with pytest.raises(UserError, match=r"p\.csv does not exist.*--rep"):
        repeat(saved)
    with pytest.raises(UserError, match=r"^The DataFrame.*lacks 1 of the 8"):
        readoutbench.score(table[1:], "contact", data="lab")
