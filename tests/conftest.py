import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
]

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


@pytest.fixture(scope="session")
def browser():
    """One Chromium for all tests."""
    from selenium import webdriver

    chromium = shutil.which("chromium")
    driver = shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SE_OFFLINE", "true")
        patch.setenv("SE_AVOID_STATS", "true")
        chrome = webdriver.Chrome(options, webdriver.ChromeService(driver))
    with chrome:
        yield chrome


@pytest.fixture(scope="session", autouse=True)
def control_c():
    """A shell starts a background job with Ctrl-C ignored, and some tests press it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
