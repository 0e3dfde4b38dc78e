from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from readoutbench import Dataset, Settings, UserError
from readoutbench.evaluation import people as humans
from readoutbench.evaluation.answers import find_answers
from readoutbench_benchmarks.contact import Detection, Prediction
from readoutbench_benchmarks.contact.datasets.physion import responses

DETECTION = Detection()
PREDICTION = Prediction()


def experiment(seed=0, stimuli=40, people=5, missing=0.1):
    """A dataset, a model's test table, and simulated answers with some left out."""
    rng = np.random.default_rng(seed)
    ids = [f"pilot_dominoes_{number:04d}" for number in range(stimuli)]
    test = pd.DataFrame({"id": ids, "group": ids, "split": "test", "label": np.arange(stimuli) % 2 == 0})
    test["scenario"] = np.where(np.arange(stimuli) < 0.4 * stimuli, "a", "b")
    test["true_share"] = 0.3 * test.label + rng.uniform(0, 0.7, stimuli)
    test["prediction"] = (test.true_share + rng.uniform(0, 1, stimuli)) / 2
    test["decision"] = test.prediction > 0.5
    said = pd.DataFrame(rng.random((stimuli, people)) < test[["true_share"]].to_numpy(), ids)
    rows = said.rename_axis(index="stimulus", columns="participant").stack().rename("response").reset_index()
    return Dataset("physion-v1", "1", test, None), test, rows[rng.random(len(rows)) >= missing]


def saved(rows, path):
    rows.to_csv(path, index=False)
    return Settings(humans=path)


def compare(dataset, test, settings, task):
    return humans.compare(find_answers(task, task.labelled(dataset, settings), settings), test)


def accuracy(dataset, settings, task):
    return humans.accuracy(task, task.labelled(dataset, settings), settings)


def validate(dataset, settings, task=PREDICTION):
    task.labelled(dataset, settings)


def kappa(first, second):
    both = pd.concat([first, second], axis=1).dropna().astype(int)
    return cohen_kappa_score(both.iloc[:, 0], both.iloc[:, 1])


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_scores_match_scikit_learn_and_numpy(seed):
    dataset, test, rows = experiment(seed)
    scores = compare(replace(dataset, extras={"responses": rows}), test, Settings(), PREDICTION)
    said = rows.pivot(index="stimulus", columns="participant", values="response").astype(float)
    expected = {}
    for scenario, part in test.set_index("id").groupby("scenario"):
        people = [said.loc[part.index, person] for person in said]
        pair = pd.DataFrame({"model": part.prediction, "people": said.mean(axis=1)}).dropna()
        centred = pair - pair.groupby(part.label).transform("mean")
        expected[scenario] = {
            "kappa": np.median([kappa(part.decision, person) for person in people]),
            "kappa_ceiling": np.median([kappa(*two) for two in combinations(people, 2)]),
            "human_r": np.corrcoef(pair.T)[0, 1],
            "human_r_within_label": np.corrcoef(centred.T)[0, 1],
            "human_accuracy": (1 - (pair.people - part.label).abs()).mean(),
        }
        for metric, value in expected[scenario].items():
            assert scores.by_scenario[scenario][metric].value == pytest.approx(value)
    means = pd.DataFrame(expected).mean(axis=1)
    for metric, estimate in scores.metrics.items():
        assert estimate.low < estimate.value == pytest.approx(means[metric])
    assert scores.ceilings["kappa"].value == pytest.approx(means["kappa_ceiling"])
    assert scores.ceilings["accuracy"].value == pytest.approx(means["human_accuracy"])


def test_the_ceiling_is_what_the_true_shares_earn_and_means_give_no_kappa():
    dataset, test, rows = experiment(stimuli=600, people=8, missing=0)
    table = test.assign(human_yes=rows.groupby("stimulus").response.mean().to_numpy(), human_n=8)
    dataset = replace(dataset, table=table)
    scores = compare(dataset, test.assign(prediction=test.true_share), Settings(), PREDICTION)
    assert list(scores.metrics) == ["human_r", "human_r_within_label"]
    for metric, estimate in scores.metrics.items():
        assert scores.ceilings[metric].value == pytest.approx(estimate.value, abs=0.04)
        assert estimate.value < 0.9
    assert accuracy(dataset, Settings(), PREDICTION) == pytest.approx(scores.ceilings["accuracy"].value)
    assert compare(dataset, test, Settings(), DETECTION) == humans.HumanScores()
    assert accuracy(dataset, Settings(), DETECTION) is None


def test_row_order_changes_nothing_and_unanswered_stimuli_are_reported(tmp_path):
    dataset, test, rows = experiment()
    rows = rows[rows.stimulus != test.id[0]]
    first = compare(dataset, test, saved(rows, tmp_path / "a.csv"), DETECTION)
    second = compare(dataset, test[::-1], saved(rows[::-1], tmp_path / "b.csv"), DETECTION)
    assert first == replace(second, columns={"human": second.columns["human"][::-1]})
    assert first.columns["human"][0] is None and "39 of 40" in first.notes[1]


def test_a_scenario_with_one_answer_from_the_model_is_not_left_out_of_the_mean(tmp_path):
    dataset, test, rows = experiment()
    test = test.assign(prediction=test.prediction.where(test.scenario == "a", 0.5))
    scores = compare(dataset, test, saved(rows, tmp_path / "a.csv"), PREDICTION)
    assert scores.by_scenario["b"]["human_r"].value is None
    assert scores.metrics["human_r"].value == pytest.approx(scores.by_scenario["a"]["human_r"].value / 2)


def test_a_task_column_keeps_each_task_to_its_own_answers(tmp_path):
    dataset, _, rows = experiment()
    chosen = saved(rows.assign(task="contact-prediction"), tmp_path / "a.csv")
    assert accuracy(dataset, chosen, PREDICTION) > 0.5 and accuracy(dataset, chosen, DETECTION) is None


def test_bad_tables_are_refused(tmp_path):
    dataset, _, rows = experiment()
    for bad, message in [
        (pd.concat([rows, rows[:1]]), "answers a stimulus twice"),
        (rows.assign(stimulus="other_" + rows.stimulus), "names no test stimulus"),
        (rows.assign(response=["maybe", *rows.response[1:]]), "row 2: response 'maybe'"),
        (rows.assign(task="ocp"), "task must be"),
    ]:
        with pytest.raises(UserError, match=message):
            validate(dataset, saved(bad, tmp_path / "a.csv"))
    with pytest.raises(UserError, match="task must be"):
        validate(dataset, Settings(humans=tmp_path))


def test_the_longest_run_allowed_is_the_exact_percentile():
    def share_within(limit):
        ways = [1]  # of cutting n tosses into runs no longer than the limit
        for _ in range(150):
            ways.append(sum(ways[-limit:]))
        return 2 * ways[150] / 2**150

    assert share_within(responses.LONGEST_RUN - 1) < 0.975 <= share_within(responses.LONGEST_RUN)


def test_physions_files_get_the_published_exclusions_and_stay_with_v1_prediction(tmp_path):
    dataset, test, _ = experiment(stimuli=60)
    truth = np.arange(60) // 2 % 2 == 0
    people = {f"fine{number}": truth ^ (np.arange(60) % (7 + number) == 6) for number in range(24)}
    people |= {
        "run_of_12": np.r_[[True] * 12, False, truth[13:]],
        "run_of_13": np.r_[[True] * 13, False, truth[14:]],
        "alternates": np.r_[np.arange(20) % 2 == 0, truth[20:]],
        "wrong": ~truth,
        "slow": truth,
        "failed_practice": truth,
    }
    rows = pd.concat(
        pd.DataFrame(
            {
                "gameID": f"game-{name}",
                "prolificIDAnon": name,
                "trialNum": range(60),
                "stim_ID": test.id + "_img",
                "response": np.where(said, "YES", "NO"),
                "correct": said == truth,
                "rt": 60_000 if name == "slow" else 3000 + 10 * number,
            }
        )
        for number, (name, said) in enumerate(people.items())
    )
    path = tmp_path / "results/human_responses-dominoes_pilot-production_1_testing.csv"
    path.parent.mkdir()
    rows.to_csv(path)
    path.with_name("excluded_games.csv").write_text(",gameID\n0,game-failed_practice\n")
    for given_path in (tmp_path, path):
        kept, note = responses.read_responses(*responses.find(given_path))
        dropped = set(people) - {name.rpartition("/")[2] for name in kept.participant}
        assert dropped == {"run_of_13", "alternates", "wrong", "slow", "failed_practice"}
        assert note.endswith("keep 25 of 30 participants.")

    chosen = Settings(humans=tmp_path)
    assert "kappa" in compare(dataset, test, chosen, PREDICTION).metrics
    with pytest.raises(UserError, match="not detections"):
        validate(dataset, chosen, DETECTION)
    with pytest.raises(UserError, match="about physion-v1's trials"):
        validate(replace(dataset, name="physion-v1.5"), chosen)
