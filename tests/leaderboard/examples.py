"""Made-up results, whose scores are worked out here without the package's statistics."""

import numpy as np

from readoutbench.results import Result, Run

SCENARIOS = ["collide", "drop", "roll"]
WITH_PEOPLE = {"kind": "correlation", "against": "human"}
MEANINGS = {
    "accuracy": {
        "label": "Accuracy",
        "sentence": "The share that is right.",
        "floor": 0.5,
        "statistic": {"kind": "accuracy"},
    },
    "auc": {"label": "AUC", "statistic": {"kind": "auc"}},
    "human_r": {"label": "Human r", "measures": "alignment", "statistic": WITH_PEOPLE},
    "kappa": {"label": "Kappa", "measures": "alignment"},
}


def estimate(value, margin=0.01):
    return {"value": value, "low": value - margin, "high": value + margin}


def _result(rep, seed, weights, fields, changes):
    """`settings` go into the run, and the rest of `changes` replace fields."""
    settings = changes.pop("settings", {}) | {"seed": seed}
    record = {
        "rep": rep,
        "seed": seed,
        "task_version": "1",
        "data_version": "1",
        "readout": {"name": "linear", "parameters": 129},
        "layer": "output",
        "provenance": {"model": {"weights": weights}, "precision": "fp32"},
    }
    record |= fields | changes
    settings |= {"data": record["data"]}
    run = Run(rep=rep, task=record["task"], readout=record["readout"]["name"], settings=settings)
    return Result(**{"run": run, "command": run.command} | record)


def contact(rep="model", right=0.8, seed=0, n=120, noise=0, people=False, weights="public", **changes):
    """Each answer is right with the chance `right`. `noise` and `seed` fix which ones."""
    rng = np.random.default_rng([noise, seed])
    label = np.arange(n) % 2 == 0
    scenario = np.array(SCENARIOS)[np.arange(n) % 3]
    decision = label == (rng.random(n) < right)
    prediction = (0.5 + (decision - 0.5) * rng.uniform(0.02, 1, n)).round(4)
    scores = {name: (decision == label)[scenario == name].mean() for name in sorted(set(scenario))}
    accuracy = np.mean(list(scores.values()))
    auc = np.mean(np.sign(prediction[label, None] - prediction[~label]) + 1) / 2 if n > 1 else 0.5
    items = {
        "id": [f"video-{number:04}" for number in range(n)],
        "prediction": prediction.tolist(),
        "decision": decision.tolist(),
        "label": label.tolist(),
        "scenario": scenario.tolist(),
        "group": [f"video-{number:04}" for number in range(n)],
    }
    fields = {
        "task": "contact",
        "data": "simulated",
        "statistic": {"kind": "accuracy"},
        "items": items,
        "metrics": {"accuracy": estimate(accuracy), "auc": estimate(auc)},
        "question": "Did they touch?",
        "meanings": {name: MEANINGS[name] for name in ("accuracy", "auc")},
        "captions": {"video_length": "The video's duration", "prediction": "Probability of yes"},
        "by_scenario": {name: {"accuracy": estimate(score)} for name, score in scores.items()},
        "baselines": {"video_length": {"accuracy": estimate(0.52)}},
    }
    if people:
        items["human"] = (0.3 + 0.4 * label + np.sin(np.arange(n)) / 4).tolist()
        fields["meanings"] = MEANINGS
        fields["metrics"] |= {
            "human_r": estimate(np.corrcoef(prediction, items["human"])[0, 1]),
            "kappa": estimate(rng.uniform(0.1, 0.4)),
        }
        fields["ceilings"] = {"accuracy": estimate(0.75), "human_r": estimate(0.95), "kappa": estimate(0.5)}
    return _result(rep, seed, weights, fields, changes)


def sameness(rep="model", signal=1.0, seed=0, noise=0, shapes=12, constant=False, **changes):
    """Times are `signal` times people's, plus noise."""
    n = shapes * 4
    angle = np.tile([0, 50, 100, 150], shapes)
    human = 1 + angle / 100 + np.random.default_rng(0).normal(0, 0.2, n)
    prediction = 1 + signal * human + np.random.default_rng([noise, seed, 1]).normal(0, 0.3, n)
    score = estimate(np.corrcoef(prediction, human)[0, 1], 0.001)
    fields = {
        "task": "sameness",
        "data": "lab",
        "statistic": {"kind": "correlation", "against": "human", "where": "label"},
        "items": {
            "id": [f"pair-{number:03}" for number in range(n)],
            "prediction": [0.6] * n if constant else prediction.tolist(),
            "label": [True] * n,
            "scenario": ["vertical"] * n,
            "group": [f"shape-{number // 4}" for number in range(n)],
            "angle": angle.tolist(),
            "human": human.tolist(),
        },
        "metrics": {
            "rt_r": {"value": None, "note": "undefined: one side is constant"} if constant else score
        },
        "question": "Are they the same shape?",
        "captions": {"prediction": "Model RT (s)", "human": "Human RT (s)", "angle": "Angle (degrees)"},
        "charts": [{"title": "Time", "x": "angle", "y": ["prediction", "human"], "relative": True}],
        "ceilings": {"rt_r": estimate(0.9)},
    }
    return _result(rep, seed, "public", fields, changes)


def edited(result, **columns):
    return result.model_copy(update={"items": result.items | columns})


def curve(scores, criterion=0.9):
    rungs = [
        {"shape": {"width": 8 * 2**step}, "parameters": 1000 * 4**step, "score": score}
        for step, score in enumerate(scores)
    ]
    fields = {"metric": "accuracy", "chosen": rungs[-1]["shape"], "solved": True, "trials": 100}
    return fields | {"criterion": criterion, "rungs": rungs}
