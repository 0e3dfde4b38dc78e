"""Every command of the page "Your own question", and the output that it shows."""

import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import readoutbench
from tests.test_docs import ROOT, assert_shows, blocks, commands, run

PAGE = (ROOT / "docs/your-question.md").read_text()
EXAMPLES = re.findall(r"```sh\n(.*?)```\s*```text\n(.*?)```", PAGE, re.DOTALL)
TOLERANCE = 0.05  # another processor rounds otherwise, and may then choose another penalty


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        runpy.run_path(str(ROOT / "docs/examples/make_studies.py"), run_name="__main__")
    for name, code in zip(("bars.py", "tilts.py"), blocks("adding-a-task.md", "python"), strict=True):
        (folder / name).write_text(code)
    return folder


@pytest.mark.parametrize(("command", "shown"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_command_prints_what_the_page_shows(studies, monkeypatch, command, shown):
    monkeypatch.chdir(studies)
    monkeypatch.setenv("COLUMNS", "120")
    [arguments] = commands(command)
    assert_shows(run(arguments), shown, TOLERANCE)


def test_a_task_of_amounts_has_its_own_metric_and_baseline(studies, monkeypatch):
    monkeypatch.chdir(studies)
    [arguments] = commands(blocks("adding-a-task.md", "sh")[1])
    run([*arguments, "--out", "tilts"])
    [result] = map(readoutbench.load_result, Path("tilts").glob("*.json"))
    items = pd.DataFrame(result.items)
    within = items[["label", "prediction"]] - items.groupby("side")[["label", "prediction"]].transform("mean")
    assert result.metrics["r_within_side"].value == pytest.approx(within.corr().iloc[0, 1])
    assert 0.8 < result.baselines["side"]["r"].value < result.metrics["r"].value


def test_photographs_in_a_plain_folder_give_the_human_r_that_numpy_does(real_data, tmp_path):
    source = real_data / "lerer-towers"
    rated = pd.read_csv(source / "LERER_RESULTS_NEW.csv").query("Experiment == 3")
    files = [f"img_frame1_{number}.png" for number in rated["Image"]]
    for file in files:
        shutil.copy(source / "images" / file, tmp_path)
    pd.DataFrame({"file": files, "label": rated["GT"].astype(int)}).to_csv(
        tmp_path / "stimuli.csv", index=False
    )
    said = pd.read_csv(source / "tower_human_data.csv", index_col=0).set_axis(files)
    trials = said.stack().rename_axis(["stimulus", "participant"]).rename("response")
    trials.to_csv(tmp_path / "answers.csv")

    settings = {"data": tmp_path, "humans": tmp_path / "answers.csv", "grid": 4}
    [result] = readoutbench.run("pixels", "question", "linear", None, **settings)
    by_hand = np.corrcoef(result.items["prediction"], said.loc[result.items["id"]].mean(axis=1))[0, 1]
    assert result.metrics["human_r"].value == pytest.approx(by_hand)
    # As the data's description has them.
    assert result.baselines["true_label"]["human_r"].value == pytest.approx(0.547, abs=0.001)
    assert result.ceilings["accuracy"].value == pytest.approx(0.656, abs=0.001)
