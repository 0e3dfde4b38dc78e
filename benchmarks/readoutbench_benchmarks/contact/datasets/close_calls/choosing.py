"""Write the list of clips again: `python -m readoutbench_benchmarks.contact.datasets.close_calls.choosing`.

Pairs are matched on sketches, then drawn, and dropped if the shortcut baselines still tell them apart.
The list is shipped because that takes a quarter of an hour, and another processor's rounding would change it.
A new list needs a new version of the dataset.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, count, islice

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from readoutbench.prefetch import prefetch
from readoutbench_benchmarks.contact.baselines import LARGE, describe_frame
from readoutbench_benchmarks.contact.datasets.close_calls.candidates import candidates
from readoutbench_benchmarks.contact.datasets.close_calls.dataset import LIST, SIZES, source
from readoutbench_benchmarks.contact.datasets.close_calls.matching import Matcher, pairs
from readoutbench_benchmarks.contact.datasets.close_calls.trials import SPAN, trial
from readoutbench_benchmarks.contact.datasets.simulated.scenarios import SCENARIOS

MATCHER_TRIALS = 600
NAMES = ["number", "first", "view"]
COLUMNS = ["split", "scenario", *(f"{kind}_{name}" for kind in ("miss", "touch") for name in NAMES)]
# A row of the list, and the baselines' (label, frame, measure) numbers for it.
Drawn = tuple[tuple[object, ...], np.ndarray]


def _trials(split: str, scenario: str) -> Iterator[np.ndarray]:
    return (candidates(trial(split, scenario, number)) for number in count())


def _drawn(split: str, scenario: str, matcher: Matcher) -> Iterator[Drawn]:
    for pair in pairs(_trials(split, scenario), matcher):
        listed = pair[NAMES].tolist()
        looks = []
        for number, first, view in listed:
            made = trial(split, scenario, number)
            assert made
            frames = source(split, scenario, made.clip(first, view), "mitsuba").frames([0, SPAN], LARGE)
            looks.append([describe_frame(frame) for frame in frames])
        yield (split, scenario, *listed[0], *listed[1]), np.array(looks)


def _fit_lead(looks: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From (pairs, 2, 2, D) looks to how far both frames' baselines put each touch above its miss."""
    labels = np.arange(2 * len(looks)) % 2
    width = looks.shape[-1]
    baselines = [make_pipeline(StandardScaler(), LogisticRegression(C=0.3, max_iter=500)) for _ in range(2)]
    for frame, baseline in enumerate(baselines):
        baseline.fit(looks[:, :, frame].reshape(-1, width), labels)

    def lead(new: np.ndarray) -> np.ndarray:
        logits = [one.decision_function(new[:, :, n].reshape(-1, width)) for n, one in enumerate(baselines)]
        return np.diff(np.sum(logits, axis=0).reshape(-1, 2))[:, 0]

    return lead


def fit_filter(looks: np.ndarray) -> Callable[[np.ndarray], bool]:
    """Whether to keep a pair: its lead is below the limit at which held-out training pairs average none."""
    held_out = []
    for known, new in KFold(5, shuffle=True, random_state=0).split(looks):
        lead = _fit_lead(looks[known])
        held_out.append(lead(looks[new]))
    leads = np.sort(np.concatenate(held_out))
    lead = _fit_lead(looks)
    limit = leads[leads.cumsum() <= 0][-1]
    return lambda one: bool(lead(one[None])[0] <= limit)


def choose(sizes: Mapping[str, int], scenarios: Iterable[str] = SCENARIOS) -> pd.DataFrame:
    """A row for each pair, with `sizes[split]` pairs in each scenario."""
    streams: dict[tuple[str, str], Iterator[Drawn]] = {}
    for scenario in scenarios:
        examples = list(islice(_trials("train", scenario), MATCHER_TRIALS))
        matcher = Matcher.fit(np.concatenate(examples))
        streams |= {(split, scenario): _drawn(split, scenario, matcher) for split in sizes}

    def first_pairs(place: tuple[str, str]) -> list[Drawn]:
        return list(islice(streams[place], sizes["train"]))

    training = [(split, scenario) for split, scenario in streams if split == "train"]
    known = dict(zip(training, prefetch(first_pairs, training), strict=True))
    keep = fit_filter(np.array([looks for drawn in known.values() for _, looks in drawn]))

    def kept(place: tuple[str, str]) -> list[tuple[object, ...]]:
        split, _ = place
        drawn = chain(known.get(place, ()), streams[place])
        rows = (row for row, looks in drawn if keep(looks))
        return list(islice(rows, sizes[split]))

    return pd.DataFrame(chain.from_iterable(prefetch(kept, streams)), columns=COLUMNS)


if __name__ == "__main__":
    choose(SIZES["default"]).to_csv(LIST, index=False)
