import sys

import pytest

import readoutbench
from readoutbench import Settings, UserError
from readoutbench.registry import find_rep, find_task


@pytest.fixture
def install(tmp_path, monkeypatch):
    def with_entry_points(lines):
        record = tmp_path / "outside-1.dist-info"
        record.mkdir()
        (record / "METADATA").write_text("Metadata-Version: 2.1\nName: outside\nVersion: 1\n")
        (record / "entry_points.txt").write_text(f"[readoutbench.representations]\n{lines}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return with_entry_points


def test_a_broken_plugin_is_reported_and_stops_nothing_else(install):
    install("broken = no_such_module:build")
    assert [entry.name for entry in readoutbench.list_reps() if entry.broken] == ["broken"]
    assert find_rep("pixels").needs == "images"
    with pytest.raises(UserError, match="no_such_module"):
        find_rep("broken")


def test_a_duplicate_name_is_an_error(install):
    install("pixels = tests.sliding:Strips")
    with pytest.raises(UserError, match="registered twice"):
        find_rep("pixels")


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        ("resnet5O", {}, "Did you mean 'resnet50'"),
        ("timm", {}, "timm:MODEL"),
        ("pixels:x", {}, "pixels alone"),
        ("pixels", {"untrained": True}, "does not take --untrained"),
        ("resnet50", {"rep_option": {"transfrom": "library"}}, "Did you mean 'transform'"),
        ("absent.py:build", {}, "does not exist"),
        (object(), {}, "not a representation"),
    ],
)
def test_mistakes_are_named(spec, settings, message):
    with pytest.raises(UserError, match=message):
        find_rep(spec, Settings(**settings))


def test_an_unknown_task_suggests_the_nearest():
    with pytest.raises(UserError, match="Did you mean 'contact'"):
        find_task("Contacts")


def test_an_error_in_a_users_file_gives_its_line(tmp_path):
    (tmp_path / "model.py").write_text("\n\nimport no_such_module\n")
    with pytest.raises(UserError, match=r"model\.py, line 3.*no_such_module"):
        find_rep(f"{tmp_path}/model.py:build")


def test_each_file_gets_its_own_neighbours_as_they_are_now(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    model = "import net\nclass build:\n    needs, encode, gain = 'images', print, net.GAIN\n"

    def gain(folder, value):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "model.py").write_text(model)
        (tmp_path / folder / "net.py").write_text(f"GAIN = {value}")
        return find_rep(f"{tmp_path / folder}/model.py:build").gain

    assert [gain("a", 1), gain("b", 2), gain("b", 30), gain("a", 1)] == [1, 2, 30, 1]
