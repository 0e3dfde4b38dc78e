import json
from pathlib import Path

import pytest

from readoutbench import UserError, load_result

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIXTURE = FIXTURES / "result-format-1.json"
FORMAT_1 = [FIXTURE, *sorted(FIXTURES.glob("results-format-1/*.json"))]
FORMAT_2 = sorted(FIXTURES.glob("results-format-2/*.json"))
RELEASED = FORMAT_1 + FORMAT_2


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items() if key != "format")
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_released_format_opens_whole_and_is_saved_as_format_3(path, tmp_path):
    result = load_result(path)
    assert holds(result.model_dump(mode="json"), json.loads(path.read_text()))
    assert result.run.command == result.command
    saved = result.save(tmp_path)
    assert json.loads(saved.read_text())["format"] == 3
    assert load_result(saved) == result


def test_format_2_gains_floors_and_directions():
    meanings = {}
    for path in FORMAT_2:
        meanings |= load_result(path).meanings
    floors = {name: meanings[name].floor for name in ("accuracy", "auc", "human_r", "kappa", "rt_r")}
    assert floors == {"accuracy": 0.5, "auc": 0.5, "human_r": 0, "kappa": 0, "rt_r": 0}
    assert all(metric.higher_is_better for metric in meanings.values())


def test_checks_of_training_gain_their_perfect_scores():
    checks = {}
    for path in RELEASED:
        checks |= load_result(path).origin.get("held_out", {})
    perfect = {name: checks[name]["perfect"] for name in ("r2", "new_view_mse", "next_step_rmse")}
    assert perfect == {"r2": 1, "new_view_mse": 0, "next_step_rmse": 0}


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_the_order_of_keys_changes_no_headline(path, tmp_path):
    result = load_result(path)
    for text in (path.read_text(), result.model_dump_json()):
        backwards = json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1]))
        (tmp_path / "r.json").write_text(json.dumps(backwards))
        found = load_result(tmp_path / "r.json")
        assert (
            found.headline == next(iter(found.metrics)) == next(iter(json.loads(path.read_text())["metrics"]))
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: json.dumps(json.loads(text) | {"format": 4}), "upgrade readoutbench"),
        (lambda text: text[:-40], "cannot be read"),
        (lambda text: text.replace('"decision"', '"other"'), "lack the columns decision"),
        (lambda text: text.replace('"low":0.', '"low":7.', 1), "does not hold its value"),
        (lambda text: "[]", "no format version"),
    ],
)
def test_newer_and_damaged_files_are_refused_by_name(tmp_path, change, message):
    (tmp_path / "r.json").write_text(change(FIXTURE.read_text()))
    with pytest.raises(UserError, match=rf"r\.json.*{message}"):
        load_result(tmp_path / "r.json")
