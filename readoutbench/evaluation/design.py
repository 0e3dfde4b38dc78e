"""What is encoded, trained on and scored, and the problem that a readout gets of it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from readoutbench import statistics
from readoutbench.datasets import Dataset, Item, spaced_frames
from readoutbench.errors import UserError
from readoutbench.protocols import Problem
from readoutbench.settings import Settings
from readoutbench.store import Examples, FeatureFile

SMALL_SCENARIO = 20  # stimuli; a scenario is small with fewer, and under half of an equal share
UNBALANCED = 0.6  # the larger label's share
FEWEST_OF_A_LABEL = 5


def with_strata(stimuli: pd.DataFrame) -> pd.DataFrame:
    """Add the columns whose values count equally in a score, for the stimuli of one split.

    `part` is the scenario, unless one is so small that its few stimuli would sway the mean. `stratum` is the
    part or, where its labels are unbalanced, the part and the label.
    """
    sizes = stimuli["scenario"].value_counts()
    swayed = sizes.min() < min(SMALL_SCENARIO, sizes.mean() / 2)
    part = stimuli["scenario"].where(np.full(len(stimuli), not swayed), "all")
    share = stimuli["label"].groupby(part).transform("mean")
    if (share - 0.5).abs().max() <= UNBALANCED - 0.5:
        return stimuli.assign(part=part, stratum=part)
    both = (
        stimuli["label"].groupby(part).agg(lambda labels: min(labels.sum(), (~labels).sum())).min()
        >= FEWEST_OF_A_LABEL
    )
    return stimuli.assign(
        part=part, stratum=(part + ", " if both else "") + stimuli["label"].map({True: "yes", False: "no"})
    )


def _expected_maximum(counts: pd.Series) -> pd.Series:
    """Of that many standard normal values, by Blom's formula."""
    return ndtri((counts - 0.375) / (counts + 0.25))


def best_threshold(scores: np.ndarray, labels: np.ndarray, strata: np.ndarray) -> tuple[float, float]:
    """The threshold with the highest mean accuracy over strata, and that accuracy. Ties go to the middle."""
    stratum = statistics.codes(strata)
    weights = 1 / np.bincount(stratum)[stratum] / (stratum.max() + 1)
    values, rank = np.unique(scores, return_inverse=True)
    gains = np.bincount(rank, np.where(labels, -weights, weights))
    accuracy = weights[labels].sum() + np.concatenate([[0], gains.cumsum()])
    cuts = np.concatenate([[np.nextafter(values[0], -np.inf)], (values[1:] + values[:-1]) / 2, values[-1:]])
    best = np.flatnonzero(accuracy > accuracy.max() - 1e-12)
    return float(cuts[best[len(best) // 2]]), min(1.0, float(accuracy.max()))


@dataclass(frozen=True)
class Design:
    """A stimulus is one item or several, and its score is its items' highest.

    `rows` has one row an item, stimulus by stimulus: `id`, `stimulus`, `split`, the item's own `label` (NaN
    if unknown), its `first` and `last` frame, the `seconds` between them, and the stimulus's `n_frames`.
    """

    table: pd.DataFrame
    rows: pd.DataFrame
    frames: int = 1  # that a model gets of an item, unless it asks for its own step between them
    rollout: float = 0.0  # seconds that a dynamics model imagines after an item
    bagged: bool = False  # whether training has only each stimulus's label, and not its items'
    trained_on: str = "each stimulus's label"
    notes: tuple[str, ...] = ()

    @classmethod
    def whole(cls, table: pd.DataFrame, last: pd.Series | None = None, **fields: object) -> Design:
        """One item for each stimulus: a picture or, if `last` is given, a video up to that frame."""
        rows = table[["id", "split"]].assign(
            stimulus=table["id"], label=table["label"].astype(float), first=0
        )
        span = {"last": 0, "seconds": 0.0} if last is None else {"last": last, "seconds": last / table["fps"]}
        return cls(table, rows.assign(**span, n_frames=span["last"] + 1), **fields)  # type: ignore[arg-type,operator]

    def of(self, split: str) -> pd.DataFrame:
        return self.rows[self.rows["split"] == split]

    def items(self, dataset: Dataset, step: float | None) -> list[Item]:
        """The items, with frames about `step` seconds apart if the model asks for that."""
        sources = {name: dataset.source(name) for name in self.rows["stimulus"].unique()}
        return [
            Item(row.id, row.stimulus, sources[row.stimulus], row.split, *span, self.rollout)
            for row in self.rows.itertuples()
            for span in [spaced_frames(row.first, row.last, row.seconds, row.n_frames, step, self.frames)]
        ]

    def pooled(self, scores: pd.Series) -> pd.Series:
        """Each stimulus's probability by id, from those of some rows, which include the validation rows.

        More items give a higher maximum by chance alone. Validation stimuli that are a no show how much
        the logit grows, and that much is taken off, as if every stimulus had their usual number of items.
        """
        owners = self.rows.loc[scores.index, "stimulus"].to_numpy()
        highest = scores.groupby(owners).max()
        counts = scores.groupby(owners).size()
        if counts.nunique() == 1:
            return highest
        stimuli = self._stimuli.loc[highest.index]
        logits = logit(scores.clip(1e-10, 1 - 1e-10)).groupby(owners)
        held = stimuli["split"] == "validation"
        quiet = held & ~stimuli["label"]
        by_chance = _expected_maximum(counts)
        spread = (logits.max() - logits.mean())[quiet].sum() / max(by_chance[quiet].sum(), 1e-9)
        excess = spread * (by_chance - by_chance[held].quantile(0.5, "lower"))
        return highest.where(excess == 0, expit(logits.max() - excess))

    @cached_property
    def _stimuli(self) -> pd.DataFrame:
        return self.table.set_index("id")

    def validate(self, scores: pd.Series) -> dict[str, float]:
        """The `threshold` that does best on the validation stimuli, its `accuracy`, and the `auc`."""
        held = self._stimuli[self._stimuli["split"] == "validation"]
        values = scores[held.index].to_numpy(float)
        labels = held["label"].to_numpy(bool)
        threshold, accuracy = best_threshold(values, labels, with_strata(held)["stratum"].to_numpy())
        area = float(statistics.auc(values, labels)(np.ones((1, len(labels))))[0])
        return {"threshold": threshold, "accuracy": accuracy, "auc": area}

    def examples(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Bags (examples, k) of training rows, with their labels and groups. A short bag repeats its last."""
        train = self.of("train")
        starts = np.flatnonzero(~train["stimulus"].duplicated()) if self.bagged else np.arange(len(train))
        sizes = np.diff(starts, append=len(train))
        owners = self._stimuli.loc[train["stimulus"].iloc[starts]]
        labels = (owners if self.bagged else train)["label"].to_numpy(bool)
        if labels.all() or not labels.any():
            raise UserError("The training items are all of one class; add stimuli of the other kind.")
        bags = starts[:, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)
        return bags, labels, owners["group"].to_numpy()

    def problem(self, features: FeatureFile, settings: Settings, judged_by: str = "auc") -> Problem:
        from readoutbench.models.devices import resolve_device

        # The judge knows the validation stimuli alone.
        held = Design(self.table[self.table["split"] == "validation"], self.of("validation"))

        def judge(scores: np.ndarray) -> float:
            return held.validate(held.pooled(pd.Series(scores, held.rows.index)))[judged_by]

        train, validation = (Examples(features, list(self.of(s)["id"])) for s in ("train", "validation"))
        return Problem(
            train, *self.examples(), validation, judge, settings.seed, resolve_device(settings.device)
        )
