import pytest

from readoutbench.errors import UserError
from readoutbench.files.folders import drafted_folder, find_files


def test_files_are_found_at_any_depth_without_litter(tmp_path):
    wanted = ["a/deep/angle_22.5.png", "b é.PNG"]
    for name in [*wanted, "._b.png", "__MACOSX/c.png", ".hidden/d.png", "notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert find_files(tmp_path, [".png"]) == [tmp_path / name for name in wanted]
    with pytest.raises(UserError, match="absent"):
        find_files(tmp_path / "absent", [".png"])


def test_what_a_killed_run_left_is_cleared(tmp_path):
    with pytest.raises(KeyboardInterrupt), drafted_folder(tmp_path / "out") as draft:
        raise KeyboardInterrupt
    draft.mkdir()
    (draft / "half").touch()
    with drafted_folder(tmp_path / "out") as draft:
        (draft / "whole").touch()
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "out", tmp_path / "out" / "whole"]
