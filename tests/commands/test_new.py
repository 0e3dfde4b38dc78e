import subprocess
import sys

import pytest

import readoutbench
from readoutbench import UserError, new_plugin


@pytest.mark.parametrize(
    ("kind", "option"),
    [("representation", "rep"), ("readout", "readout"), ("dataset", "data"), ("task", "task")],
)
def test_the_package_installs_passes_its_test_and_runs(tmp_path, monkeypatch, kind, option):
    root = new_plugin("My-own", tmp_path, kind)
    site = tmp_path / "site"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site, root], check=True
    )
    monkeypatch.syspath_prepend(site)
    exec(next(root.glob("tests/*.py")).read_text(), tests := {})
    tests["test_passes_the_checks"]()
    listed = getattr(readoutbench, "list_data" if kind == "dataset" else f"list_{option}s")()
    assert "My-own" in [entry.name for entry in listed]
    job = {"rep": "pixels", "task": "contact", "readout": "linear", option: "My-own"}
    (result,) = readoutbench.run(**job, size="tiny", out=None)
    assert f"--{option} My-own" in result.command and 0 <= result.metrics["accuracy"].value <= 1


@pytest.mark.parametrize("name", ["", "../up", "my model", "7up", 'a"b', "end-", "pixels"])
def test_a_bad_name_writes_nothing(tmp_path, name):
    with pytest.raises(UserError, match="name"):
        new_plugin(name, tmp_path / "inside")
    assert not list(tmp_path.iterdir())


def test_an_existing_folder_is_left_alone(tmp_path):
    readme = new_plugin("mine", tmp_path) / "README.md"
    readme.write_text("my work")
    with pytest.raises(UserError, match="already exists"):
        new_plugin("mine", tmp_path)
    assert readme.read_text() == "my work"
