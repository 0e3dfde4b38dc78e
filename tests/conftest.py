import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# Tests change the working folder.
if "READOUTBENCH_DATA" in os.environ:
    os.environ["READOUTBENCH_DATA"] = str(Path(os.environ["READOUTBENCH_DATA"]).resolve())


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """One cache for the whole test run, shared by its workers, so that stimuli are made once."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if os.environ.get("PYTEST_XDIST_WORKER") else root
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("READOUTBENCH_CACHE", str(root / "cache"))
        yield root / "cache"


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("READOUTBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def real_data():
    """The folder of public datasets."""
    folder = Path(os.environ.get("READOUTBENCH_DATA", "missing"))
    if not (folder / "physion-v1").is_dir() or not (folder / "ganis-kievit").is_dir():
        pytest.skip("READOUTBENCH_DATA does not hold physion-v1 and ganis-kievit")
    return folder


@pytest.fixture(scope="session", autouse=True)
def control_c():
    """A shell starts a background job with Ctrl-C ignored, and some tests press it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
