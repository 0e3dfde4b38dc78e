import csv
import json
import re
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pytest
from click.testing import CliRunner

from readoutbench.analysis.testbeds import make_testbeds, model_address
from readoutbench.errors import UserError
from readoutbench.leaderboard import build_leaderboard
from readoutbench.pages.result import write_result_page
from readoutbench.pages.site import model_colours
from readoutbench_cli.leaderboard import leaderboard
from tests.leaderboard.examples import contact, curve, edited, estimate, sameness

BF16 = {"model": {"weights": "public"}, "precision": "bf16"}
AWKWARD = ["<script>alert(1)</script>", "=1+1", "a_b&c|d", "../[x](y)\n\\input{z}"]


@pytest.fixture
def board(tmp_path):
    def build(*results):
        build_leaderboard(results, tmp_path / "site")
        return json.loads((tmp_path / "site/leaderboard.json").read_text())["tables"]

    return build


def ranks(table):
    return {row["name"]: row["rank"] for row in table["rows"]}


def charts(index):
    return re.findall(r'data-chart="(\w+)"', next(index.parent.glob("tasks/*")).read_text())


def test_copies_tie_and_a_clearly_better_model_does_not(board):
    [table] = board(contact("one", 0.6), contact("copy", 0.6), contact("better", 0.97, noise=1))
    assert list(ranks(table).items()) == [("better", 1), ("copy", 2), ("one", 2)]
    assert [row["rank_worst"] for row in table["rows"]] == [1, 3, 3]
    assert (table["separated_pairs"], table["pairs"]) == (2, 3)


def test_variants_fold_under_the_default_and_take_no_rank_from_others(board):
    raw = contact("a", 0.99, pca=False, settings={"pca": False})
    [table] = board(contact("a", 0.55), raw, contact("b", 0.8, noise=1))
    found = {row["name"]: (row["variant_of"], row["rank"], row["rank_worst"]) for row in table["rows"]}
    assert found == {"a (no PCA)": ("a", 1, 1), "b": (None, 1, 1), "a": (None, 2, 2)}


def test_an_input_that_never_gets_pca_is_no_variant(board):
    [table] = board(contact("points", pca=False, input="scene"))
    assert list(ranks(table)) == ["points"]


def test_a_datasets_fullest_table_comes_first(board):
    for rare, usual in ("12", "21"):
        tables = board(contact(data_version=rare), *(contact(name, data_version=usual) for name in "ab"))
        assert [table["data_version"] for table in tables] == [usual, rare]


def test_equal_scores_stand_in_natural_order(board):
    [table] = board(*(contact(f"step {step}") for step in (100, 9, 10)))
    assert list(ranks(table)) == ["step 9", "step 10", "step 100"]


@pytest.mark.parametrize(
    ("checks", "words"),
    [
        (
            {"frame_mse": (0.9, 1.0, 0), "fit": (0.6, 0.2, 1)},
            "10\N{EN DASH}50% less error than trivial guesses. Blurs.",
        ),
        ({"frame_mse": (1.1, 1.0, 0)}, "no better than trivial guesses"),
        ({"frame_mse": (1.1, 1.0, 0), "step_rmse": (1, 2, 0)}, "in 1 of 2 checks"),
    ],
)
def test_a_learned_model_says_what_it_learnt_beside_its_score(tmp_path, checks, words):
    held_out = {
        name: dict(zip(("value", "baseline", "perfect"), check, strict=True))
        for name, check in checks.items()
    }
    model = {"weights": "trained", "held_out": held_out, "remark": "Blurs."}
    build_leaderboard(contact(provenance={"model": model}), tmp_path)
    assert [words in page.read_text() for page in tmp_path.rglob("*.html")] == [True] * 4


@pytest.mark.parametrize(
    "change",
    [
        {"task": "other"},
        {"task_version": "2"},
        {"data": "other"},
        {"data_version": "2"},
        {"protocol": "official"},
        {"input": "scene"},
        {"conditions": {"cued": False}},
        {"readout": {"name": "search", "parameters": 9}},
        {"readout": {"name": "linear", "parameters": 9, "shape": {"width": 8}}},
        {"ranked": False},
        {"n": 119},
        {"people": True},
    ],
    ids=str,
)
def test_results_measured_differently_never_share_a_table(board, change):
    tables = board(contact("a"), contact("b", **change))
    assert sorted(list(ranks(table)) for table in tables) == [["a"], ["b"]]
    assert len({table["table"] for table in tables}) == 2


def test_other_ids_or_labels_make_another_table_and_another_order_does_not(board):
    base = contact("base")
    items = base.items
    renamed = edited(contact("renamed"), id=["other", *items["id"][1:]])
    flipped = edited(contact("flipped"), **{k: [not v for v in items[k]] for k in ("label", "decision")})
    backwards = edited(contact("backwards"), **{name: column[::-1] for name, column in items.items()})
    found = [ranks(table) for table in board(base, renamed, flipped, backwards)]
    assert len(found) == 3 and {"backwards": 1, "base": 1} in found


def test_checksums_stay_in_the_data_files_and_on_the_models_pages(board, tmp_path):
    checksum = "0123456789abcdef" * 4
    board(contact(weights=f"model.pt, sha256 {checksum}"))
    site = tmp_path / "site"
    holders = {
        file.relative_to(site).parts[0] for file in site.rglob("*.*") if "01234567" in file.read_text()
    }
    assert holders == {"leaderboard.csv", "leaderboard.json", "models", "rows"}


def test_versions_and_seeds_are_plain_in_the_csv(board, tmp_path):
    board(contact(), contact(seed=1))
    with (tmp_path / "site/leaderboard.csv").open(newline="") as stream:
        line = next(csv.DictReader(stream))
    assert (line["task_version"], line["data_version"], line["seeds"]) == ("1", "1", "0;1")


def test_seeds_make_one_row_even_when_the_weights_name_them(board):
    models = [{"weights": f"trained here, from {seed}", "training": {"seed": seed}} for seed in range(3)]
    results = [contact(seed=seed, provenance={"model": model}) for seed, model in enumerate(models)]
    [table] = board(*results, results[0])
    [row] = table["rows"]
    assert (row["seeds"], row["weights"]) == ([0, 1, 2], "trained here, from 0; likewise with seed 1, 2")
    assert row["commands"] == [result.command for result in results]
    right = [np.equal(result.items["decision"], result.items["label"]) for result in results]
    assert row["metrics"]["accuracy"]["value"] == pytest.approx(np.mean(right))


def test_a_seed_in_the_name_of_a_file_merges_no_models(board):
    [table] = board(*(contact(seed=seed, weights=f"seed {seed}.pt") for seed in range(2)))
    assert [len(row["seeds"]) for row in table["rows"]] == [1, 1]


def test_where_lower_is_better_the_lowest_score_leads(board):
    meanings = {"accuracy": {"label": "Accuracy", "higher_is_better": False}}
    [table] = board(contact("high", 0.95, meanings=meanings), contact("low", 0.55, meanings=meanings))
    assert list(ranks(table).items()) == [("low", 1), ("high", 2)]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"pca": False, "settings": {"pca": False}}, "model (no PCA)"),
        ({"grid": 2}, "model (grid 2)"),
        ({"layer": "early"}, "model (layer early)"),
        ({"layers": {"early": {}, "output": {}}}, "model (best of 2 layers)"),
        ({"provenance": BF16, "settings": {"precision": "bf16"}}, "model (bf16)"),
        ({"settings": {"control": "still"}}, "model (still)"),
        ({"weights": "random, seed 1", "settings": {"untrained": True}}, "model (untrained)"),
        ({"settings": {"rep_option": {"code": "3"}}}, "model (code=3)"),
        ({"weights": "b", "settings": {"weights": "runs/b.pt"}}, "model (b.pt)"),
        ({"settings": {"criterion": 0.9}}, "model (criterion 0.9)"),
        ({"weights": "other.pt"}, "model (run 2)"),
    ],
)
def test_variants_of_a_model_are_rows_of_their_own(board, change, name):
    [table] = board(contact(), contact(seed=1, **change))
    assert len(table["rows"]) == 2 and name in ranks(table)


def test_a_precision_that_the_run_chose_makes_no_variant(board):
    [table] = board(contact(provenance=BF16), contact(seed=1))
    assert [(row["name"], row["seeds"]) for row in table["rows"]] == [("model", [0, 1])]


def test_seeds_that_dropped_different_layers_are_one_row(board):
    whole = contact(layers={"early": {}, "output": {}})
    [table] = board(whole, contact(seed=1, layers={"early": {}}, dropped_layers=["output"]))
    assert [row["seeds"] for row in table["rows"]] == [[0, 1]]


def test_a_still_control_folds_under_its_model_and_stands_alone_without_it(board):
    still = {"settings": {"control": "still"}}
    [table] = board(contact("a", 0.6), contact("a", 0.9, **still), contact("b", **still))
    found = {row["name"]: row["variant_of"] for row in table["rows"]}
    assert found == {"a": None, "a (still)": "a", "b (still)": None}


def test_a_reference_is_shown_and_is_no_baseline(board, tmp_path):
    [table] = board(contact(references={"simulator": {"accuracy": estimate(0.987)}}))
    assert {one["name"]: one["kind"] for one in table["references"]}["simulator"] == "reference"
    assert "0.987" in next(tmp_path.glob("site/tasks/*")).read_text()
    assert "0.987" not in (tmp_path / "site/index.html").read_text()


@pytest.mark.parametrize("has_manual", [False, True])
def test_no_link_is_dead_with_or_without_a_manual(tmp_path, has_manual):
    if has_manual:
        terms = "ability likeness readout rank control shortcut baseline noise-ceiling variant seed"
        (tmp_path / "manual").mkdir()
        (tmp_path / "manual/index.html").write_text("")
        (tmp_path / "manual/glossary.html").write_text("".join(f'<h2 id="{term}">' for term in terms.split()))
    still = contact(people=True, settings={"control": "still"})
    build_leaderboard([contact(people=True), still, sameness()], tmp_path)
    targets = set()
    for page in tmp_path.rglob("*.html"):
        for link in map(urlsplit, re.findall(r'<a [^>]*href="([^"]*)', page.read_text())):
            target = (page.parent / link.path).resolve() if link.path else page
            assert target.is_file(), (page, link)
            assert not link.fragment or f'id="{link.fragment}"' in target.read_text(), (page, link)
            targets.add(target)
    assert (tmp_path / "manual/glossary.html" in targets) == has_manual


def test_two_runs_of_one_seed_that_disagree_are_both_shown(board):
    first = contact(right=0.6)
    second = contact(right=0.9)
    [table] = board(first, second)
    assert set(ranks(table)) == {"model (run 1)", "model (run 2)"}
    assert board(second, first) == [table]


@pytest.mark.parametrize(
    ("results", "expected", "words"),
    [
        ([sameness("a"), sameness("b", constant=True)], {"a": 1, "b": None}, "one side is constant"),
        ([sameness("a", constant=True)], {"a": None}, "one side is constant"),
        ([contact("a", n=6)], {"a": None}, "there are 6"),
        ([contact("a", n=1)], {"a": None}, "there are 1"),
        ([edited(contact("a", 1), label=[True] * 120, decision=[True] * 120)], {"a": None}, "same label"),
        ([contact("a", ranked=False)], {"a": None}, "small sample"),
    ],
)
def test_what_cannot_be_ranked_says_why_and_shows_no_nan(board, tmp_path, results, expected, words):
    [table] = board(*results)
    assert ranks(table) == expected
    assert words in table["notes"][0] and words in next(tmp_path.glob("site/tasks/*")).read_text()
    for file in (tmp_path / "site").rglob("*.*"):
        assert not re.search(r"\b(nan|NaN|inf|None)\b", file.read_text()), file


def test_a_constant_answer_is_ranked_by_its_accuracy(board):
    constant = contact("yes", metrics={"accuracy": estimate(0.5)})
    [table] = board(edited(constant, decision=[True] * 120, prediction=[1.0] * 120), contact("good", 0.9))
    assert ranks(table) == {"good": 1, "yes": 2}


def test_names_stay_text_in_every_output(board, tmp_path):
    [table] = board(*(contact(name, weights=name, notes=[name], data=AWKWARD[0]) for name in AWKWARD))
    site = tmp_path / "site"
    assert set(ranks(table)) == set(AWKWARD)
    pages = list(site.rglob("*.html"))
    assert len(pages) == 10 and not any("<script>alert" in page.read_text() for page in pages)

    with (site / "leaderboard.csv").open(newline="") as stream:
        names = {line["name"] for line in csv.DictReader(stream) if line["kind"] == "model"}
    assert names == {*AWKWARD, "'=1+1"} - {"=1+1"}

    markdown = (site / "leaderboard.md").read_text()
    lines = [line for line in markdown.splitlines() if line.startswith("|")]
    assert {len(re.split(r"(?<!\\)\|", line)) for line in lines} == {6}
    assert all(text in markdown for text in [r"\<script\>", r"a\_b\&c\|d", r"[x]\(y) \\input"])

    latex = (site / "leaderboard.tex").read_text()
    assert r"a\_\allowbreak{}b\&c\textbar{}d" in latex and r"\input" not in latex and "<" not in latex
    assert {len(re.split(r"(?<!\\)&", line)) for line in latex.splitlines() if line.endswith("newline")} == {
        4
    }


def test_a_chart_without_data_is_left_out(tmp_path):
    assert charts(build_leaderboard(contact(), tmp_path)) == []
    assert charts(build_leaderboard(contact(curve=curve([0.7, 0.9])), tmp_path)) == ["curves"]
    declared = [{"title": "Time", "x": x, "y": ["prediction", "human"]} for x in ("angle", "absent")]
    assert charts(build_leaderboard(sameness(charts=declared), tmp_path)) == ["items"]
    assert charts(build_leaderboard([contact(name, people=True) for name in "ab"], tmp_path)) == ["likeness"]


def test_the_smallest_readout_is_where_the_mean_curve_reaches_the_criterion(board):
    [table] = board(
        contact("a", curve=curve([0.7, 0.92, 0.96])),
        contact("a", seed=1, curve=curve([0.7, 0.86, 0.90])),
        contact("b", curve=curve([0.7, 0.8, 0.85])),
    )
    assert {row["name"]: row["smallest_readout"] for row in table["rows"]} == {"a": 16_000, "b": None}


def test_a_model_page_stands_alone_and_lists_the_worst_items(tmp_path):
    result = contact(weights="model.pt", layers={"early": {"accuracy": estimate(0.6)}, "output": {}})
    page = write_result_page(result, tmp_path / "page.html").read_text()
    items = result.items
    errors = np.abs(np.subtract(items["prediction"], items["label"]))
    worst = [items["id"][item] for item in np.argsort(-errors)[:6]]
    assert re.findall(r"<code>(video-\d+)", page) == worst
    assert f"readoutbench data show simulated --task contact --item {' --item '.join(worst)}<" in page
    assert all(text in page for text in [result.command, "model.pt", "early"])
    assert re.findall(r'(?:href|src)="([^"]*)', page) == ["data:,"]


def test_a_model_page_lists_where_times_differ_most_from_peoples(tmp_path):
    result = sameness()
    x, y = (np.array(result.items[name]) for name in ("prediction", "human"))
    gaps = np.abs((x - x.mean()) / x.std() - (y - y.mean()) / y.std())
    page = write_result_page(result, tmp_path / "page.html").read_text()
    assert re.findall(r"<code>(pair-\d+)", page) == [
        result.items["id"][item] for item in np.argsort(-gaps)[:6]
    ]
    assert "Human RT (s)" in page


def test_the_mistakes_of_several_seeds_are_their_answers(board, tmp_path):
    seeds = [contact(right=0.5, seed=seed) for seed in range(3)]
    [table] = board(*seeds)
    page = (tmp_path / "site" / table["rows"][0]["page"]).read_text()
    shown = re.findall(r"video-(\d+)</code><b>Said (\w+) in 3 of 3 seeds", page)
    assert len(shown) == 6 and "Probability" not in page
    for item, said in shown:
        assert {seed.items["decision"][int(item)] for seed in seeds} == {said == "yes"}
        assert seeds[0].items["label"][int(item)] == (said == "no")


@pytest.mark.parametrize(("pca", "parameters"), [(None, None), (False, 0)], ids=["format 2", "format 1"])
def test_predictions_from_elsewhere_have_no_readout_to_describe(board, tmp_path, pca, parameters):
    run = {"action": "score", "rep": "model", "task": "contact"}
    [table] = board(contact(run=run, pca=pca, readout={"name": "external", "parameters": parameters}))
    assert [(row["name"], row["parameters"]) for row in table["rows"]] == [("model", None)]
    page = (tmp_path / "site" / table["rows"][0]["page"]).read_text()
    assert "predictions from elsewhere" in page and "parameters" not in page


def test_other_peoples_answers_make_another_table(board):
    other = contact("b", people=True)
    assert len(board(contact("a", people=True), edited(other, human=other.items["human"][::-1]))) == 2


def test_a_score_without_decisions_has_mistakes_too(tmp_path):
    result = contact(statistic={"kind": "auc"}, headline="auc")
    del result.items["decision"]
    assert "Furthest from the label" in write_result_page(result, tmp_path / "page.html").read_text()


def test_mistakes_are_judged_from_the_readouts_threshold(tmp_path):
    result = contact(readout={"name": "linear", "parameters": 1, "threshold": 0.9})
    page = write_result_page(result, tmp_path / "page.html").read_text()
    assert "threshold for a yes is 0.9." in page and page.count("Said no") == 6


def test_a_live_models_page_offers_no_command(tmp_path):
    page = write_result_page(contact(command=""), tmp_path / "page.html").read_text()
    assert "no command repeats it" in page and "readoutbench run" not in page


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:200], "cannot be read"),
        (lambda text: text.replace('"format":3', '"format":99'), "upgrade"),
        (lambda text: re.sub(r'"accuracy":\{"value[^}]+', '"accuracy":{"value":0.99', text), "items give"),
        (lambda text: text.replace("video-0001", "video-0000"), "repeated"),
        (lambda text: re.sub(r'"prediction":\[[\d.]+', '"prediction":["high"', text), "prediction"),
    ],
)
def test_every_damaged_file_is_named_and_nothing_is_written(tmp_path, damage, words):
    _, *damaged = (contact(name).save(tmp_path / "results") for name in "abc")
    for path in damaged:
        path.write_text(damage(path.read_text()))
    with pytest.raises(UserError, match=words) as caught:
        build_leaderboard(tmp_path / "results", tmp_path / "site")
    assert all(path.name in str(caught.value) for path in damaged)
    assert not (tmp_path / "site").exists()


def test_a_rebuild_drops_its_old_pages_and_no_other_file(tmp_path):
    build_leaderboard(contact("old"), tmp_path)
    (tmp_path / "models/mine.html").write_text("mine")
    build_leaderboard(contact("new"), tmp_path)
    assert set(tmp_path.glob("models/*")) == {tmp_path / "models/mine.html", tmp_path / model_address("new")}
    assert len(list(tmp_path.glob("rows/*"))) == 1
    (tmp_path / "index.html").write_text("my home page")
    with pytest.raises(UserError, match="choose another folder"):
        build_leaderboard(contact(), tmp_path)
    assert (tmp_path / "index.html").read_text() == "my home page"


def test_the_command_reads_the_results_folder_at_any_depth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "results does not exist" in str(CliRunner().invoke(leaderboard).exception)
    contact("here").save("results")
    contact("there").save("results/other machine")
    for _ in range(2):
        assert CliRunner().invoke(leaderboard, ["--out", "results/site"]).exit_code == 0
    [table] = json.loads((tmp_path / "results/site/leaderboard.json").read_text())["tables"]
    assert set(ranks(table)) == {"here", "there"}


def test_many_models_have_a_colour_each():
    colours = model_colours(make_testbeds(contact(f"model {number}", n=6) for number in range(40)))
    assert len(set(colours.values())) == 40


def test_a_board_needs_no_heavy_library(tmp_path):
    script = """
import sys
from readoutbench import build_leaderboard
build_leaderboard(sys.argv[1], "site")
assert not {"torch", "transformers", "pandas", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, contact().save(tmp_path)], cwd=tmp_path, check=True)
