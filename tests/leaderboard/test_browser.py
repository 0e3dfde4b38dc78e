import csv
import json
import os
import shutil
from urllib.parse import unquote

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from readoutbench.commands.compare import compare
from readoutbench.leaderboard import build_leaderboard
from tests.leaderboard.examples import contact, curve, sameness

SCRIPT = "<script>document.title='run'</script>"
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    driver = shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SE_OFFLINE", "true")
        patch.setenv("SE_AVOID_STATS", "true")
        with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
            yield chrome


def lab(name, right, **changes):
    changes.setdefault("readout", {"name": "search", "parameters": 2121})
    return contact(name, right, people=True, noise=round(100 * right), data="lab", **changes)


RESULTS = {
    "beta": lab("beta", 0.95, curve=curve([0.8, 0.85, 0.95])),
    "step 100": lab("step 100", 0.77, curve=curve([0.6, 0.7, 0.8])),
    "step 10": lab("step 10", 0.73, curve=curve([0.8, 0.95, 0.95])),
    "untrained": lab("beta", 0.5, settings={"untrained": True}),
    "no PCA": lab("step 10", 0.99, pca=False, settings={"pca": False}),
    "linear": lab("beta", 0.7, readout={"name": "linear", "parameters": 129}),
    "scene": lab("state", 0.9, input="scene"),
    "no people": contact("beta", readout={"name": "search", "parameters": 2121}),
    "times": sameness("beta", readout={"name": "search", "parameters": 9}),
    "script": sameness(SCRIPT, signal=0.2, readout={"name": "search", "parameters": 9}),
}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return build_leaderboard(RESULTS.values(), tmp_path_factory.mktemp("site"))


@pytest.fixture
def page(browser, index):
    """The board. Whatever a test does on it must log nothing, and ask for nothing but the site's pages."""
    resize(browser, 1280)
    browser.get("about:blank")
    browser.get_log("performance")
    browser.get(index.as_uri())
    yield browser
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
    assert index.as_uri() in asked
    assert {url.partition("?")[0] for url in asked} <= {
        "data:,",
        *(file.as_uri() for file in index.parent.rglob("*.html")),
    }


def resize(browser, width):
    size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)


def shown(page, selector="tr[data-line]"):
    """The names of the lines in view, or the text of anything else."""
    script = """return [...document.querySelectorAll(arguments[0])]
        .filter((one) => one.checkVisibility() && getComputedStyle(one).display !== "none")
        .map((one) => one.dataset.name ?? (one.innerText ?? "").replace(/\\s+/g, " ").trim())"""
    return page.execute_script(script, selector)


def click(page, selector, text=""):
    found = page.find_elements(By.CSS_SELECTOR, selector)
    next(one for one in found if one.is_displayed() and text in one.text).click()


def find(page, words):
    page.find_element(By.NAME, "model").send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, words)


@pytest.fixture
def task(page):
    """The page of a dataset with people, kappa and curves."""
    click(page, "article a", "lab")
    return page


def expected(a, b, metric=None):
    found = compare(RESULTS[a], RESULTS[b], metric)
    value = found.difference.value
    low = found.difference.low
    high = found.difference.high
    return f"{value:+.3f} [{low:+.3f}, {high:+.3f}], {found.summary.rpartition(', ')[2]}"


def test_the_first_screen_says_what_is_measured_and_who_leads(page):
    assert shown(page, "article p") == ["Did they touch?", "Are they the same shape?"]
    assert shown(page, "article [data-readout]") == ["", "Top on lab: beta."]
    assert shown(page, "th.ability, th.alignment") == [
        "simulated Accuracy",
        "lab Accuracy",
        "lab Human r",
        "lab rt r",
    ]
    assert shown(page, "tbody .tag") == ["control", "given the scene"]
    assert shown(page, "tr.people td") == ["no data", "0.750", "0.950 ceiling", "0.900 ceiling"]
    assert shown(page, "tr.shortcut td")[0] == "0.520 video length"
    assert page.execute_script("return document.querySelector('table').getBoundingClientRect().bottom") < 800
    click(page, "nav a", "Add your model")
    assert "readoutbench run" in shown(page, ":target pre")[0]


def test_every_link_lands_on_its_rows_score_and_command(page, index):
    script = """return [...document.querySelectorAll("a[href*='rows/']")].map((link) => {
        const line = link.closest("tr"), score = (link.closest("td") ?? line.cells[1]).querySelector("b");
        return [link.href, line.dataset.name ?? document.title.split(" | ")[0], score.textContent];
    })"""
    links = {}
    for file in [index, *index.parent.glob("tasks/*"), *index.parent.glob("models/*")]:
        page.get(file.as_uri())
        for address, name, score in page.execute_script(script):
            links.setdefault(address, []).append((name, score))
    commands = {result.command: result for result in RESULTS.values()}
    for address, claims in links.items():
        page.get(address)
        [title], [command] = shown(page, "h1"), shown(page, "#command")
        result = commands.pop(command)
        scores = [shown(page, "tbody td b")[0]]
        assert scores == [f"{result.metrics[result.headline].value:.3f}"] and title.startswith(result.rep)
        scores += [f"{result.metrics['human_r'].value:.3f}"] if "human_r" in result.metrics else []
        assert all(
            title.replace(" (no PCA)", "").startswith(name.replace(" (no PCA)", "")) for name, _ in claims
        )
        assert {score for _, score in claims} <= set(scores) and page.title != "run"
    assert not commands


def test_ranks_are_ranges_and_variants_unfold(task):
    assert shown(task) == ["beta", "step 100", "step 10", "beta (untrained)", "state"]
    assert shown(task, ".rank") == ["1", "2\N{EN DASH}3", "2\N{EN DASH}3", "4", "1"]
    assert shown(task, "tfoot th")[:3:2] == [
        "People People's own score on the same items.",
        "video length shortcut The video's duration",
    ]
    click(task, ".fold")
    assert shown(task)[2:4] == ["step 10", "step 10 (no PCA)"]


def test_sorting(task):
    def order_after(heading):
        click(task, "[data-sort]", heading)
        return shown(task)[:4]

    assert order_after("model") == ["beta", "beta (untrained)", "step 10", "step 100"]
    assert order_after("Accuracy") == ["beta", "step 100", "step 10", "beta (untrained)"]
    assert order_after("Accuracy") == ["beta (untrained)", "step 10", "step 100", "beta"]
    # 4,000 comes before 16,000, and models that never reach the criterion stay last.
    assert order_after("Smallest readout")[:2] == ["step 10", "beta"]
    assert order_after("Smallest readout")[:2] == ["beta", "step 10"]


def test_the_address_keeps_the_view_and_charts_and_downloads_follow_it(task):
    def view():
        links = task.find_elements(By.CSS_SELECTOR, "section:not([hidden]) a[download]")
        texts = [unquote(link.get_attribute("href").partition(",")[2]) for link in links]
        return shown(task), shown(task, "th.scenario"), shown(task, "[data-chart=curves] li[data-row]"), texts

    assert shown(task, "th.scenario") == [] and len(shown(task, "[data-chart=alignment] g[data-row]")) == 4
    find(task, "STEP")
    click(task, "[data-sort]", "model")
    click(task, "[name=scenarios]")
    names, scenarios, legend, (sheet, latex, markdown) = before = view()
    assert names == sorted(legend) == ["step 10", "step 100"] and scenarios == ["collide", "drop", "roll"]
    assert len(shown(task, "[data-chart=alignment] g[data-row]")) == 2
    lines = list(csv.DictReader(sheet.splitlines()))
    assert [line["name"] for line in lines] == [*names, "People", "Noise ceiling", "video length"]
    assert float(lines[0]["drop"]) == RESULTS["step 10"].by_scenario["drop"]["accuracy"].value
    for text in (latex, markdown):
        assert text.index("step 10 ") < text.index("step 100") and "collide" in text
        assert not any(words in text for words in ("beta", "no interval", "resizebox", "sameness"))
    address = task.current_url
    task.get("about:blank")
    task.get(address)
    assert view() == before
    find(task, "nobody")
    assert shown(task, "#nothing, table") == ["No model matches."]


@pytest.mark.parametrize("words", ["step 10, beta", "step 10 vs beta"])
def test_a_search_for_two_models_shows_both_and_their_difference(page, words):
    find(page, words)
    assert shown(page) == ["beta", "step 10"] and shown(page, "aside h3") == ["step 10 minus beta"]
    assert shown(page, "aside dd") == [expected("step 10", "beta", metric) for metric in (None, "human_r")]
    find(page, "beta state")
    assert shown(page) == ["beta", "state"] and shown(page, "aside dd")[0] == expected("beta", "scene")


def test_any_two_rows_can_be_compared(task):
    click(task, ".fold")
    click(task, "[data-name='step 10 (no PCA)'] input")
    Select(task.find_element(By.NAME, "readout")).select_by_value("linear")
    click(task, "[data-name=beta] input")
    task.refresh()
    assert shown(task, "aside h3") == ["step 10 (no PCA), searched readout minus beta, linear readout"]
    assert shown(task, "aside dd")[0] == expected("no PCA", "linear")
    click(task, "aside button")
    assert shown(task, "aside") == []


CUT = """const boxes = [...document.querySelectorAll(".scroll")].filter((one) => one.checkVisibility());
return boxes.flatMap((box) => {
    box.scrollLeft = arguments[0];
    const [frame, name] = [box, box.querySelector("tbody th")].map((one) => one.getBoundingClientRect());
    const across = (place, edge) => place.left < edge - 1 && place.right > edge + 1;
    const cut = [...box.querySelectorAll("td b")].map((one) => one.getBoundingClientRect())
        .filter((place) => across(place, frame.right) || across(place, name.right));
    return name.left < frame.left ? ["names"] : cut;
})"""


def test_on_a_phone_no_score_is_cut_and_names_stay_in_view(page, index):
    resize(page, 390)
    rows, models = (sorted(index.parent.glob(f"{folder}/*"))[:3] for folder in ("rows", "models"))
    for file in [index, *index.parent.glob("tasks/*"), *rows, *models]:
        page.get(file.as_uri() + "?scenarios=on")
        assert page.execute_script("return document.documentElement.scrollWidth") <= 390, file.name
        assert [page.execute_script(CUT, left) for left in (0, 130, 9999)] == [[]] * 3, file.name


def test_the_focus_is_never_hidden(page):
    script = """const [place] = document.activeElement.getClientRects();
        const top = document.elementFromPoint(place.left + place.width / 2, place.top + place.height / 2);
        return document.activeElement.contains(top) || document.activeElement.outerHTML"""
    resize(page, 390)
    for keys in [[Keys.TAB]] * 26 + [[Keys.SHIFT, Keys.TAB]] * 20:
        page.switch_to.active_element.send_keys(*keys)
        assert page.execute_script(script) is True
