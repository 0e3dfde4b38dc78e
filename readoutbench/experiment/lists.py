"""Who sees what: balanced lists of test trials, and the practice."""

from __future__ import annotations

import numpy as np
import pandas as pd

from readoutbench.targets import target_of


def balanced(trials: pd.DataFrame, count: int | None, seed: int) -> pd.DataFrame:
    """At most `count` trials with the labels and scenarios in proportion, those of one kind together.

    Within a kind the trials of a group are together too, so that dealing sends them to different people.
    """
    shuffled = trials.sort_values("id").sample(frac=1, random_state=seed)
    numbered = shuffled.assign(group=pd.factorize(shuffled["group"])[0])
    ordered = numbered.sort_values(["label", "scenario", "group"], kind="stable")
    count = min(count or len(trials), len(trials))
    return ordered.iloc[((np.arange(count) + 0.5) * len(trials) / max(count, 1)).astype(int)]


def deal(trials: pd.DataFrame, most: int) -> list[list[str]]:
    """The fewest lists of at most `most` ids, dealt in turn, so that each has its share of every kind.

    No two lists share a trial, so people with one list share all of theirs, which kappa needs.
    """
    count = -(-len(trials) // most)
    return [list(trials["id"][number::count]) for number in range(count)]


def practice(trials: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """Trials that are never scored: as many with each answer, or spread over the range of an amount."""
    others = trials[trials["split"] != "test"]
    target = target_of(trials["label"])
    if not target.classes:
        return balanced(others, count, seed)
    answers = target.words(others["label"])
    kinds = [others[answers == name] for name in target.class_names]
    each = min(max(count // len(kinds), 1), *map(len, kinds))
    return pd.concat([balanced(kind, each, seed) for kind in kinds]) if each else others[:0]
