import pytest

from tests.leaderboard.reader import Reader


@pytest.fixture(scope="module")
def tab(browser):
    """A tab of its own, so that no other test inherits its width."""
    first = browser.current_window_handle
    browser.switch_to.new_window("tab")
    yield browser
    browser.close()
    browser.switch_to.window(first)


@pytest.fixture
def reader(tab):
    """Whatever a test does must log nothing, and ask the network for nothing."""
    reader = Reader(tab)
    reader.resize(1280)
    tab.get_log("browser")
    reader.requests()
    yield reader
    assert tab.get_log("browser") == []
    assert {address.partition(":")[0] for address in reader.requests()} - {"data"} == {"file"}
