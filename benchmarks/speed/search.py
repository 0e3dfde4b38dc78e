"""The readout search on the default point cloud, beside training each rung in full, one after another."""

from __future__ import annotations

import time

from readoutbench import Settings
from readoutbench.ladder import describe
from readoutbench.registry import find_task
from readoutbench_benchmarks.contact.climbing import LADDER, climb_ladder
from readoutbench_benchmarks.contact.fitting import Trainer
from readoutbench_benchmarks.contact.search import DETECTION_CRITERION, ideal_features


def measure(size: str = "default") -> list[dict[str, str | float]]:
    settings = Settings(size=size)
    design, features = ideal_features(find_task("contact").load(settings), settings, predicting=False)
    Trainer(design, features, settings).fit(LADDER[0], stop=lambda scores: True)  # loads torch's lazy parts

    started = time.perf_counter()
    ours = climb_ladder(design, features, settings, DETECTION_CRITERION)
    ours_s = time.perf_counter() - started

    started = time.perf_counter()
    trainer, solved = Trainer(design, features, settings), []
    for shape in sorted(LADDER, key=trainer.parameters):
        if trainer.fit(shape, "accuracy").facts["score"] >= DETECTION_CRITERION:
            solved.append((shape, time.perf_counter() - started))
    whole_s = time.perf_counter() - started
    choice, first_s = solved[0] if solved else (None, whole_s)
    same = "same choice" if choice == ours.chosen else f"the peer chose {choice}, and we"
    row = {
        "work": "Readout search",
        "target": 3,
        "ours_s": ours_s,
        "agreement": f"{same}: {describe(ours.chosen)}",
    }
    return [
        row | {"peer": "every rung in full, one after another", "peer_s": whole_s},
        row | {"peer": "the same, stopping at the first that solves", "peer_s": first_s},
    ]
