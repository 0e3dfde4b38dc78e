import pytest
from click.testing import CliRunner

import readoutbench
from readoutbench import UserError
from readoutbench.pipeline import planning
from readoutbench.registry import find_task
from readoutbench.suite import installed_suite
from readoutbench_benchmarks.stability.datasets import LererTowers
from readoutbench_cli.main import main
from tests.sliding import sliding


@pytest.fixture
def nothing_fetched(tmp_path, monkeypatch):
    monkeypatch.setenv("READOUTBENCH_DATA", str(tmp_path))


def planned():
    return {(job.task, job.settings.data) for job in planning.plan(rep="pixels", task="all")}


def test_all_is_each_default_dataset_and_each_fetched_one_with_people(nothing_fetched, monkeypatch, capsys):
    defaults = {(part.task, None) for part in installed_suite().ability}
    assert planned() == defaults
    command = capsys.readouterr().err.split("To fetch: ")[1].split()
    assert command[:3] == ["readoutbench", "data", "fetch"]
    assert set(command[3:]) == {"physion-v1", *(part.data for part in installed_suite().likeness)}

    fetched = []
    monkeypatch.setattr(readoutbench, "fetch_data", lambda name, *_, **__: fetched.append(name))
    assert CliRunner().invoke(main, command[1:]).exit_code == 0
    assert fetched == command[3:]

    monkeypatch.setattr(LererTowers, "estimate", lambda *_: {"download_bytes": 0})
    assert planned() == defaults | {("stability", "lerer-towers")}


def test_the_suite_names_the_current_version_and_default_dataset_of_each_task():
    suite = installed_suite()
    for part in suite.ability + suite.likeness:
        assert find_task(part.task).version == part.task_version
    assert all(find_task(part.task).default_data == part.data for part in suite.ability)


def test_a_dataset_that_the_model_cannot_take_is_passed_over(monkeypatch, capsys):
    without_scenes = sliding()
    monkeypatch.setattr(planning, "tasks_and_datasets", lambda: [("stability", without_scenes)])
    assert readoutbench.run("pointcloud", "all", out=None) == []
    assert "Passing over pointcloud on stability" in capsys.readouterr().err
    with pytest.raises(UserError, match="needs scenes"):
        readoutbench.run("pointcloud", "stability", out=None, data=without_scenes)


def test_a_setting_of_one_task_is_refused():
    with pytest.raises(UserError, match="--data belongs to one task"):
        planning.plan(rep="pixels", task="all", data="towers")
