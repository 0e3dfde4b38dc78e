"""What is encoded, trained on and scored, and the problem that a readout gets of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from readoutbench import statistics
from readoutbench.datasets import Dataset, Item, Sampling
from readoutbench.errors import UserError, some
from readoutbench.evaluation.strata import Scores, best_threshold, decided, with_strata
from readoutbench.protocols import Problem
from readoutbench.settings import Settings
from readoutbench.store import Examples, FeatureFile
from readoutbench.targets import Target, YesNo, target_of

FRAMES_OF_A_VIDEO = 4  # that an image model gets of a whole video


def _expected_maximum(counts: pd.Series) -> pd.Series:
    """Of that many standard normal values, by Blom's formula."""
    return ndtri((counts - 0.375) / (counts + 0.25))


def _as_scores(predictions: np.ndarray, index: pd.Index) -> Scores:
    return pd.Series(predictions, index) if predictions.ndim == 1 else pd.DataFrame(predictions, index)


@dataclass(frozen=True)
class Design:
    """A stimulus is one item or several, and its score is its items' highest for a yes, and else their mean.

    `rows` has one row an item, stimulus by stimulus: `id`, `stimulus`, `split`, the item's own `label` (NaN
    if unknown), its `first` and `last` frame, the `seconds` between them, and the stimulus's `n_frames`.
    """

    table: pd.DataFrame
    rows: pd.DataFrame
    frames: int = 2  # that a model gets of a clip, unless it asks for its own number or step
    rollout: float = 0.0  # seconds that a dynamics model imagines after an item
    bagged: bool = False  # whether training has only each stimulus's label, and not its items'
    trained_on: str = "each stimulus's label"
    notes: tuple[str, ...] = ()
    is_fold: bool = False  # whether its test stimuli will be scored together with those of other readouts
    recipe: Mapping[str, float] = field(default_factory=dict)  # changes to how torch readouts are trained

    @classmethod
    def whole(
        cls, table: pd.DataFrame, last: pd.Series | None = None, first: pd.Series | int = 0, **fields: object
    ) -> Design:
        """One item for each stimulus: a picture or, if `last` is given, a video from `first` to it."""
        labels = target_of(table["label"]).encoded(table["label"]).astype(float)
        rows = table[["id", "split"]].assign(stimulus=table["id"], label=labels, first=first)
        if last is None:
            rows = rows.assign(last=0, seconds=0.0, n_frames=1)
        else:
            rows = rows.assign(last=last, seconds=(last - first) / table["fps"], n_frames=last + 1)
        return cls(table, rows, **fields)  # type: ignore[arg-type]

    @classmethod
    def full_length(cls, table: pd.DataFrame) -> Design:
        """One item for each stimulus: a picture, or a video with all its length."""
        last = table.reindex(columns=["n_frames"])["n_frames"].fillna(1).astype(int) - 1
        if not last.any():
            return cls.whole(table)
        fps = table.reindex(columns=["fps"])["fps"].where(last > 0, 1.0)
        if not (fps > 0).all():
            lacking = some(table.loc[~(fps > 0), "id"])
            raise UserError(f"{lacking}: a video needs its frames a second; give them in the column `fps`.")
        return cls.whole(table.assign(fps=fps), last, frames=FRAMES_OF_A_VIDEO)

    @cached_property
    def target(self) -> Target:
        return target_of(self.table["label"])

    @cached_property
    def asked(self) -> pd.DataFrame:
        """The rows that a fitted readout predicts. A fold is levelled on its training rows too."""
        return self.rows if self.is_fold else self.rows[self.rows["split"] != "train"]

    def of(self, split: str) -> pd.DataFrame:
        return self.rows[self.rows["split"] == split]

    def items(self, dataset: Dataset, sampling: Sampling | None = None) -> list[Item]:
        """The items, each with the frames that a model asks for or, by default, the design's usual ones."""
        sampling = sampling or Sampling()
        sources = {name: dataset.source(name) for name in self.rows["stimulus"].unique()}
        groups = dict(zip(dataset.table["id"], map(str, dataset.table["group"]), strict=True))
        items = []
        for row in self.rows.itertuples():
            frames, times = sampling.choose(row.first, row.last, row.seconds, row.n_frames, self.frames)
            item = Item(row.id, row.stimulus, sources[row.stimulus], row.split, frames, times, self.rollout)
            items.append(replace(item, group=groups[row.stimulus], cut_at=row.first))
        return items

    def pooled(self, scores: Scores) -> Scores:
        """Each stimulus's prediction by id, from those of some rows, which include the validation rows.

        More items give a higher maximum by chance alone. Validation stimuli that are a no show how much
        the logit grows, and that much is taken off, as if every stimulus had their usual number of items.
        """
        owners = self.rows.loc[scores.index, "stimulus"].to_numpy()
        if len(self.rows) == len(self.table):
            return scores.set_axis(owners)
        if not isinstance(self.target, YesNo):
            return scores.groupby(owners).mean()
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

    def _levelled(self, scores: Scores) -> Scores:
        """With the mean and spread that they have on the stimuli outside the test set taken out.

        Each fold's readout has an offset and a scale of its own, which would count as answers once pooled.
        """
        known = (self._stimuli["split"].loc[scores.index] != "test").to_numpy()
        return _as_scores(self.target.levelled(scores.to_numpy(), known), scores.index)

    def scores(self, predictions: np.ndarray) -> Scores:
        """What each stimulus is decided on, from a readout's predictions for the `asked` rows."""
        restored = self.target.restored(predictions, self._training_labels)
        pooled = self.pooled(_as_scores(restored, self.asked.index))
        # An amount is decided in its own unit.
        return self._levelled(pooled) if self.is_fold and self.target.classes else pooled

    def decide(self, scores: Scores, threshold: float, split: str) -> pd.DataFrame:
        """A split's stimuli, with their strata, `prediction` and `decision`."""
        answers = decided(self.table, scores, threshold, split)
        if self.is_fold and not self.target.classes:
            return answers.assign(prediction=self._levelled(scores)[answers["id"]].to_numpy())
        return answers

    def answers(self, predictions: np.ndarray) -> pd.DataFrame:
        """The validation and any test stimuli, decided from a readout's predictions for the `asked` rows."""
        scores = self.scores(predictions)
        threshold = self.validate(scores).get("threshold", 0.5)
        splits = [split for split in ("validation", "test") if len(self.of(split))]
        return pd.concat(self.decide(scores, threshold, split) for split in splits)

    @cached_property
    def _held(self) -> pd.DataFrame:
        return with_strata(self.table[self.table["split"] == "validation"])

    def validate(self, scores: Scores) -> dict[str, float]:
        """On the validation stimuli: the target's `figure` and headline, and the best `threshold` for yes."""
        target = self.target
        values = scores.loc[self._held["id"]].to_numpy(float)
        labels = target.encoded(self._held["label"])
        strata = self._held["stratum"].to_numpy()
        found = {"figure": target.figure(values, labels)}
        if isinstance(target, YesNo):
            found["threshold"], found["accuracy"] = best_threshold(values, labels, strata)
            return found
        items = {"label": self._held["label"], "stratum": strata, **target.answers(values, labels)}
        headline = statistics.weighted(target.statistic, items)
        found[target.headline] = float(np.nan_to_num(statistics.value_of(headline, len(labels))))
        return found

    def examples(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Bags (examples, k) of training rows, with their labels and groups. A short bag repeats its last."""
        train = self.of("train")
        starts = np.flatnonzero(~train["stimulus"].duplicated()) if self.bagged else np.arange(len(train))
        sizes = np.diff(starts, append=len(train))
        owners = self._stimuli.loc[train["stimulus"].iloc[starts]]
        items_have_labels = isinstance(self.target, YesNo) and not self.bagged
        labels = self.target.for_fitting((train if items_have_labels else owners)["label"])
        if len(np.unique(labels)) < 2:
            raise UserError("The training items are all of one class; add stimuli of the other kind.")
        bags = starts[:, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)
        return bags, labels, owners["group"].to_numpy()

    @cached_property
    def _training_labels(self) -> pd.Series:
        return self.table["label"][self.table["split"] == "train"]

    @cached_property
    def _validation(self) -> Design:
        return Design(self._held, self.of("validation"))

    def _judge(self, judged_by: str) -> Callable[[np.ndarray], float]:
        """It knows the labels of no test stimulus."""
        target = self.target
        training_labels = self._training_labels
        held = self._validation
        labels = target.encoded(held._stimuli["label"].loc[held.rows["stimulus"]])

        def judge(predictions: np.ndarray) -> float:
            restored = target.restored(np.asarray(predictions, float), training_labels)
            if judged_by == "figure" and len(held.rows) == len(held.table):
                return target.figure(restored, labels)
            return held.validate(held.pooled(_as_scores(restored, held.rows.index)))[judged_by]

        return judge

    def problem(self, features: FeatureFile, settings: Settings, judged_by: str = "figure") -> Problem:
        from readoutbench.models.devices import resolve_device

        train = Examples(features, list(self.of("train")["id"]))
        validation = Examples(features, list(self.of("validation")["id"]))
        device = resolve_device(settings.device)
        judge = self._judge(judged_by)
        problem = Problem(train, *self.examples(), validation, judge, settings.seed, device)
        return replace(problem, target=self.target, recipe=self.recipe)
