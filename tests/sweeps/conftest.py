import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def lab(tmp_path, monkeypatch, empty_cache):
    """A working folder with `brightness.py`, whose task is installed for this process and its children."""
    shutil.copy(Path(__file__).with_name("brightness.py"), tmp_path)
    record = tmp_path / "brightness-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: brightness\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[readoutbench.tasks]\nbrightness = brightness:Brightness\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    return tmp_path
