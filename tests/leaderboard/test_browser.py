"""A board of made-up results, as its readers meet it."""

import csv
import re
import shutil
import subprocess
from statistics import fmean

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from readoutbench.commands.compare import compare
from readoutbench.leaderboard import build_leaderboard
from readoutbench.registry.entry_points import summary
from readoutbench.suite import Part, Suite
from readoutbench_benchmarks.sameness import Sameness
from readoutbench_benchmarks.sameness.datasets import GanisKievit
from tests.leaderboard.examples import contact, curve, estimate, sameness

SCRIPT = "<script>document.title='run'</script>"
SEARCHED = {"name": "search", "parameters": 2121}
LINEAR = {"name": "linear", "parameters": 129}
DASH = "\N{EN DASH}"
SUITE = Suite(
    "1",
    ability=(Part("contact", "1", "simulated", "accuracy"), Part("contact", "1", "lab", "accuracy")),
    likeness=(Part("sameness", "1", "lab", "rt_r"),),
)
BASELINES = {
    "video_length": {"accuracy": estimate(0.52), "human_r": estimate(0.123)},
    "true_label": {"human_r": estimate(0.547)},
}


def simulated(name, right, **changes):
    changes = {"readout": SEARCHED, "search": curve([0.6, 1.0]), "noise": round(100 * right) + 1} | changes
    return contact(name, right, **changes)


def lab(name, right, **changes):
    return simulated(
        name, right, people=True, data="lab", noise=round(100 * right), baselines=BASELINES, **changes
    )


def times(name, **changes):
    described = {"data_description": GanisKievit.description, "data_citations": list(GanisKievit.citations)}
    return sameness(name, readout=SEARCHED, question=summary(Sameness), **described, **changes)


def shapes(name, **changes):
    """A dataset of the same task without people, which comes first on the board."""
    statistic = {"kind": "correlation", "against": "angle"}
    result = times(name, data="cubes", ceilings={}, charts=[], **changes)
    items = {column: values for column, values in result.items.items() if column != "human"}
    fields = {
        "statistic": statistic,
        "items": items | {"angle": result.items["human"]},
        "headline": "angle_r",
    }
    return type(result)(**dict(result) | fields | {"metrics": {"angle_r": result.metrics["rt_r"]}})


RESULTS = {
    "resnet50": lab("resnet50", 0.95, curve=curve([0.8, 0.85, 0.95])),
    "step 100": lab("step 100", 0.77, curve=curve([0.6, 0.7, 0.8])),
    "step 10": lab("step 10", 0.73, curve=curve([0.8, 0.95, 0.95])),
    "untrained": lab("resnet50", 0.5, settings={"untrained": True}),
    "still": lab("resnet50", 0.6, settings={"control": "still"}, seen={"frames": 4, "still": True}),
    "no PCA": lab("step 10", 0.99, pca=False, settings={"pca": False}),
    "linear": lab("resnet50", 0.7, readout=LINEAR),
    "linear step 10": lab("step 10", 0.71, readout=LINEAR),
    "scene": lab("state", 0.9, input="scene"),
    "simulated": simulated("resnet50", 0.9, generated=True),
    "simulated step 10": simulated("step 10", 0.94, generated=True),
    "times": times("resnet50"),
    "times step 10": times("step 10", noise=1),
    "script": times(SCRIPT, signal=0.2),
    "shapes": shapes("resnet50"),
    "shapes step 10": shapes("step 10", signal=0.1),
}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (site / "manual").mkdir()
    for page in ("index", "glossary"):
        (site / f"manual/{page}.html").write_text(
            f'<link rel="icon" href="data:,"><h1>The manual: {page}</h1>'
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("readoutbench.indices.installed_suite", lambda: SUITE)
        return build_leaderboard(RESULTS.values(), site)


@pytest.fixture
def page(reader, index):
    return reader.open(index)


@pytest.fixture
def task(reader, index):
    """The page of a dataset with people, kappa and curves."""
    return reader.open(next(index.parent.glob("tasks/contact-lab-*")))


def accuracy(key):
    return RESULTS[key].metrics["accuracy"].value


def expected(a, b, metric=None):
    found = compare(RESULTS[a], RESULTS[b], metric)
    difference = found.difference
    p = found.summary.rpartition(", ")[2]
    return f"{difference.value:+.3f} [{difference.low:+.3f}, {difference.high:+.3f}], {p}"


def differences(page):
    return dict(zip(page.texts("aside dt"), page.texts("aside dd:not(.words)"), strict=True))


def test_the_first_screen_says_who_leads_overall_or_that_nobody_clearly_does(page):
    ability, likeness = page.texts(".overall .verdict")
    assert ability == "resnet50 leads."
    assert re.fullmatch(
        r"No clear leader: (resnet50|step 10) scores best, but is tied with (?!\1)[\w ]+\.", likeness
    )
    by_hand = fmean(2 * accuracy(key) - 1 for key in ("resnet50", "simulated"))
    assert page.texts("#ability-index td b")[0] == f"{by_hand:.3f}"
    assert page.texts("[data-chart=indices] li") == ["resnet50", "step 10", "Best shortcut"]
    assert max(page.each(".overall > *", "one.getBoundingClientRect().bottom")) < 800
    # Rows follow the index, though step 10 is ahead in the first dataset.
    assert accuracy("simulated step 10") > accuracy("simulated") and page.names()[:2] == [
        "resnet50",
        "step 10",
    ]


def test_a_model_without_an_index_says_what_it_lacks(page):
    assert page.texts("[data-name='step 100'] td")[:2] == ["1 of 2 parts", "0 of 1 parts"]
    page.click("#ability-index summary")
    assert "step 100 lacks contact on simulated." in page.texts("#ability-index li")
    page.click("[data-name='step 100'] th a")
    assert page.texts(".index")[0] == "Ability: no index, as it lacks contact on simulated."


def test_a_board_on_which_no_model_has_an_index_says_so(reader, tmp_path, monkeypatch):
    monkeypatch.setattr("readoutbench.indices.installed_suite", lambda: SUITE)
    reader.open(build_leaderboard(RESULTS["resnet50"], tmp_path))
    assert set(reader.texts(".overall .verdict")) == {"No model that is given frames has every part yet."}
    assert "Overall" not in reader.texts(".groups th")


def test_the_card_for_sameness_names_mental_rotation_and_a_leader_on_human_data(page):
    card = page.texts(".tasks article")[1]
    assert "Mental rotation" in card and "Ability on cubes. resnet50 leads." in card
    assert re.search(r"Likeness on lab\. No clear leader: .* tied with (resnet50|step 10)\.", card)


def test_a_dataset_is_described_and_cited(page):
    page.click(".tasks article + article a", "lab")
    assert page.texts("#description") == [GanisKievit.description]
    assert page.texts("#data li")[0].startswith("Ganis and Kievit (2015). A New Set of Three-Dimensional")
    assert page.each("#data li a", "one.href") == ["https://doi.org/10.5334/jopd.ai"]


def test_the_best_baseline_for_people_may_be_the_true_label_and_a_ceiling_is_no_ones_score(page):
    column = page.texts(".overview th[scope=col]").index("lab Human r") - 1
    found = [page.texts(f".overview tr.{kind} td")[column] for kind in ("people", "ceiling", "baseline")]
    assert found == ["", "0.950", "0.547 true label"]


def test_ticked_models_are_compared_under_the_chosen_readout(page):
    page.tick("resnet50", "step 10")
    assert differences(page)["contact on lab: Accuracy"] == expected("resnet50", "step 10")
    assert "Ability overall" in differences(page)
    assert page.texts("aside .verdict")[0].startswith("resnet50 does better in 4 of 7 scores.")
    page.choose("linear")
    assert page.texts("aside h3") == ["resnet50 minus step 10, linear readout"]
    assert differences(page) == {
        "contact on lab: Accuracy": expected("linear", "linear step 10"),
        "contact on lab: Human r": expected("linear", "linear step 10", "human_r"),
    }
    assert page.texts("aside .verdict") == [compare(RESULTS["linear"], RESULTS["linear step 10"]).verdict]
    page.choose("search")
    page.tick("step 100")
    page.choose("linear")
    assert page.texts("aside .verdict") == ["There is no result for step 100 with the linear readout."]
    page.click("aside button")
    assert page.texts("aside") == []


@pytest.mark.parametrize("words", ["step 10, ResNet-50", "step 10 vs resnet50"])
def test_a_search_for_two_models_shows_both_and_their_difference(task, words):
    task.search(words)
    assert task.names() == ["resnet50", "step 10"]
    assert task.texts("aside dd") == [
        *(expected("step 10", "resnet50"), "resnet50 does better"),
        *(expected("step 10", "resnet50", "human_r"), "resnet50 does better"),
    ]


def test_a_search_forgives_spelling_and_the_readout_goes_from_page_to_page(page):
    page.search("ResNet-50")
    assert page.names() == ["resnet50", "resnet50 (untrained)"]
    page.choose("linear")
    page.click(".tasks a", "lab")
    assert page.texts("section[data-readout] > h2") == ["Linear readout"]
    for selector, text in [("tbody a", "resnet50"), ("nav a", "This model"), ("nav a", "Leaderboard")]:
        page.click(selector, text)
    assert page.each("select", "one.value") == ["linear"]


def test_sorting(task):
    def order_after(heading):
        task.click("[data-sort]", heading)
        return task.names()[:4]

    by_rank = ["resnet50", "step 100", "step 10", "resnet50 (untrained)"]
    assert order_after("Model") == ["resnet50", "resnet50 (untrained)", "step 10", "step 100"]
    assert order_after("Rank") == by_rank
    assert task.texts(".rank") == ["1", f"2{DASH}3", f"2{DASH}3", "4", "1"]
    assert order_after("Rank") == by_rank[::-1]
    assert order_after("Accuracy") == by_rank
    # 4,000 comes before 16,000, and models that never reach the criterion stay last.
    assert order_after("Smallest readout")[:2] == ["step 10", "resnet50"]
    assert order_after("Smallest readout")[:2] == ["resnet50", "step 10"]


def test_a_still_control_folds_under_its_model_with_the_test_of_motion(page):
    found = compare(RESULTS["resnet50"], RESULTS["still"])
    [test] = page.texts(".motion li")
    assert (
        found.verdict.startswith("resnet50 uses motion") and found.verdict in test and found.summary in test
    )
    assert "resnet50 (still)" not in page.names()
    page.click("[data-name=resnet50] .fold")
    assert page.names()[:2] == ["resnet50", "resnet50 (still)"]
    page.click(".motion a", "contact on lab")
    assert page.texts("h1") == ["resnet50 (still) control"] and page.texts(".motion li") == [test]
    assert page.texts("#seen") == ["Of each item, it saw the last frame 4 times."]


def test_a_model_has_one_colour_everywhere(reader, index):
    found = set()
    for file in [index, *index.parent.glob("tasks/*")]:
        reader.open(file)
        marks = "tr[data-line] .dot, tr[data-line] .plot, g.series, .legend .dot"
        name = (
            "one.closest('tr')?.dataset.name ?? (one.querySelector('title') ?? one.parentElement).textContent"
        )
        found |= set(map(tuple, reader.each(marks, f"[{name}, getComputedStyle(one).color]")))
    colours = [colour for name, colour in found if name in ("resnet50", "step 10", "step 100")]
    assert len(colours) == len(set(colours)) == 3


def test_the_overviews_exports_have_ranks_ceilings_and_the_readout(page):
    sheet, latex, markdown = page.downloads()
    lines = {line["name"]: line for line in csv.DictReader(sheet.splitlines())}
    people = "contact, lab, Human r"
    assert float(lines["Noise ceiling"][people]) == pytest.approx(0.95) and lines["People"][people] == ""
    assert lines["Best baseline"][f"{people}_note"] == "true label"
    step = lines["step 10"]
    assert (step["readout"], step["Overall, Ability_rank"]) == ("search", "2")
    best, worst = step[f"{people}_rank"], step[f"{people}_rank_worst"]
    assert page.texts("[data-name='step 10'] td.alignment small")[1] == f"rank {best}{DASH}{worst}"
    for text in (latex, markdown):
        assert all(words in text for words in ("searched readout", "Noise ceiling", "give ranks", "(1)"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_the_latex_fits_its_page(page, index, tmp_path, columns):
    tables = page.downloads()[1] + index.with_name("leaderboard.tex").read_text()
    start = rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs}}\begin{{document}}Text."
    (tmp_path / "paper.tex").write_text(f"{start}\n{tables}\\end{{document}}")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log and "too large" not in log


def test_the_address_keeps_the_view_and_charts_and_downloads_follow_it(task):
    def view():
        legend = task.texts("[data-chart=curves] li[data-row]")
        return task.names(), task.texts("th.scenario"), legend, task.downloads()

    assert task.texts("th.scenario") == [] and len(task.texts("[data-chart=likeness] li[data-row]")) == 4
    task.search("STEP")
    task.click("[data-sort]", "Model")
    task.click("[name=scenarios]")
    before = view()
    names, scenarios, legend, (sheet, latex, markdown) = before
    assert names == sorted(legend) == ["step 10", "step 100"] and scenarios == ["collide", "drop", "roll"]
    lines = list(csv.DictReader(sheet.splitlines()))
    assert [line["name"] for line in lines] == [
        *names,
        "People",
        "Noise ceiling",
        "video length",
        "true label",
    ]
    assert float(lines[0]["drop"]) == RESULTS["step 10"].by_scenario["drop"]["accuracy"].value
    for text in (latex, markdown):
        assert (
            text.index("step 10 ") < text.index("step 100") and "collide" in text and "resnet50" not in text
        )
    task.browser.refresh()
    assert view() == before
    task.search("nobody")
    assert task.texts("#nothing, table") == ["No model matches."]


@pytest.mark.parametrize(("data", "why"), [("lab", "may not be free to share"), ("simulated", "--stimuli")])
def test_mistakes_without_pictures_say_why_and_give_a_command_to_copy(page, data, why):
    page.click(f"[data-name=resnet50] a[href*=contact-{data}]")
    assert page.texts(".mistakes figure") == [] and why in page.texts(".why")[0]
    worst = page.texts(".mistakes li code")[0]
    page.run("navigator.clipboard.writeText = async (text) => { window.copied = text; }")
    page.click(".mistakes button", "Copy")
    assert page.run("return copied").startswith(
        f"readoutbench data show {data} --task contact --item {worst} "
    )


def test_add_your_model_says_how_to_install_and_terms_lead_to_the_manual(page):
    page.click("nav a", "Add your model")
    install, commands = page.texts(":target pre")
    assert "pip install" in install and "--task all" in commands and "leaderboard/results" not in commands
    page.click("#add a", "manual")
    assert page.texts("h1") == ["The manual: index"]
    page.browser.back()
    page.click("tfoot a", "Noise ceiling")
    assert page.browser.current_url.endswith("/manual/glossary.html#noise-ceiling")


def test_every_link_lands_on_its_rows_score_and_command(reader, index):
    script = """return [...document.querySelectorAll("table a[href*='rows/']")].map((link) =>
        [link.href, (link.closest("td") ?? link.closest("tr").cells[1]).querySelector("b").textContent])"""
    claims = {}
    for file in [index, *index.parent.glob("tasks/*"), *index.parent.glob("models/*")]:
        for address, score in reader.open(file).run(script):
            claims.setdefault(address, set()).add(score)
    by_command = {result.command: result for result in RESULTS.values()}
    for address, scores in claims.items():
        reader.browser.get(address)
        title, headline, command = reader.texts("h1, #score b, #command")
        result = by_command.pop(command)
        assert title.startswith(result.rep) and headline == str(result.metrics[result.headline])
        assert scores <= {f"{score.value:.3f}" for score in result.metrics.values()}
    assert not by_command


def test_several_seeds_make_one_row_whose_spread_widens_its_rank(reader, tmp_path):
    unsteady = [contact("unsteady", right, seed) for seed, right in enumerate([0.99, 0.6, 0.99])]
    steady = [contact("steady", 0.7, seed, noise=1) for seed in range(3)]
    reader.open(build_leaderboard([unsteady[0], steady[0]], tmp_path / "one"))
    assert reader.texts("tbody td small") == ["rank 1", "rank 2"]

    reader.open(build_leaderboard(unsteady + steady, tmp_path / "three"))
    scores = [result.metrics["accuracy"].value for result in unsteady]
    assert reader.texts("[data-name=unsteady] td") == [f"{fmean(scores):.3f} rank 1{DASH}2"]
    reader.click("[data-name=unsteady] td a")
    assert reader.each("#command", "one.innerText") == ["\n".join(result.command for result in unsteady)]
    lines = reader.texts("[aria-label=Scores] tbody tr")[1:]
    assert [line.split()[:3] for line in lines] == [["Seed", str(n), f"{scores[n]:.3f}"] for n in range(3)]


CUT = """const boxes = [...document.querySelectorAll(".scroll")].filter((one) => one.checkVisibility());
return boxes.flatMap((box) => {
    box.scrollLeft = arguments[0];
    const [frame, name] = [box, box.querySelector("tbody th")].map((one) => one.getBoundingClientRect());
    const across = (place, edge) => place.left < edge - 1 && place.right > edge + 1;
    const cut = [...box.querySelectorAll("td b")].map((one) => one.getBoundingClientRect())
        .filter((place) => across(place, frame.right) || across(place, name.right));
    return name.left < frame.left ? ["names"] : cut;
})"""


def test_on_a_phone_the_other_columns_are_counted_and_a_button_brings_them(reader, index):
    reader.resize(390)
    reader.open(index)
    assert len(reader.texts(".overview th[scope=col]")) == 8
    assert reader.texts(".more button") == ["5 more columns \N{RIGHTWARDS ARROW}"]
    reader.click(".more button")
    both_ways = ["\N{LEFTWARDS ARROW} 2 more", "3 more columns \N{RIGHTWARDS ARROW}"]
    WebDriverWait(reader.browser, 20, 0.05).until(lambda _: reader.texts(".more button") == both_ways)


def test_on_a_phone_no_score_is_cut_and_names_stay_in_view(reader, index):
    reader.resize(390)
    pages = [next(index.parent.glob(f"{kind}-*")) for kind in ("rows/step-10-contact-lab", "models/resnet50")]
    for file in [index, *index.parent.glob("tasks/*-lab-*"), *pages]:
        reader.open(file, "?scenarios=on")
        assert reader.run("return document.documentElement.scrollWidth") <= 390, file.name
        assert [reader.run(CUT, left) for left in (0, 130, 9999)] == [[]] * 3, file.name


def test_the_focus_is_never_hidden(page):
    script = """const [place] = document.activeElement.getClientRects();
        const top = document.elementFromPoint(place.left + place.width / 2, place.top + place.height / 2);
        return document.activeElement.contains(top) || document.activeElement.outerHTML"""
    page.resize(390)
    page.run("document.querySelector('.scroll').focus()")
    for keys in [[Keys.TAB]] * 16 + [[Keys.SHIFT, Keys.TAB]] * 12:
        page.browser.switch_to.active_element.send_keys(*keys)
        assert page.run(script) is True
