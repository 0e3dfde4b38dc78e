"""What is asked of a stimulus: yes or no, one of several, or an amount.

A target tells a readout what to fit, turns its predictions into answers, and names the metrics that score
them. A table's labels carry their target in their type, so `target_of` finds it from any of its rows.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from readoutbench import statistics


class Target(ABC):
    """Predictions are (items,) or, for a choice, (items, options). Labels are as `encoded` gives them."""

    name: ClassVar[str]  # as results record it, and as users declare it
    headline: ClassVar[str]  # the main metric
    expects: ClassVar[str]  # what a readout must give, in words

    @property
    def outputs(self) -> int:
        """How many numbers a network gives for an item."""
        return 1

    @property
    @abstractmethod
    def classes(self) -> int:
        """How many answers there are. An amount has 0."""

    @abstractmethod
    def encoded(self, labels: pd.Series) -> np.ndarray:
        """A table's labels as numbers."""

    def for_fitting(self, labels: pd.Series) -> np.ndarray:
        """The training labels as a readout gets them."""
        return self.encoded(labels)

    def restored(self, predictions: np.ndarray, training_labels: pd.Series) -> np.ndarray:
        """A readout's predictions in the units of the table's labels."""
        return predictions

    def weights(self, labels: np.ndarray) -> np.ndarray:
        """(examples,) with a mean of 1, under which the classes count equally."""
        _, own_class, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        return len(labels) / len(sizes) / sizes[own_class]

    @abstractmethod
    def loss(self, outputs: Any, labels: Any) -> Any:
        """The mean loss of a network's (items, outputs), as a torch scalar."""

    @abstractmethod
    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        """From a network's (items, outputs)."""

    @abstractmethod
    def accepts(self, predictions: np.ndarray, items: int) -> bool:
        """Whether a readout gave what is expected for that many items."""

    @abstractmethod
    def figure(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        """How good some predictions are, without deciding on answers. Higher is better."""


@dataclass(frozen=True)
class YesNo(Target):
    """Labels are true or false, and a prediction is the probability of yes."""

    name = "yes-no"
    headline = "accuracy"
    expects = "one probability, 0 to 1, for each item"

    @property
    def classes(self) -> int:
        return 2

    def encoded(self, labels: pd.Series) -> np.ndarray:
        return labels.to_numpy(bool)

    def loss(self, outputs: Any, labels: Any) -> Any:
        from torch.nn.functional import binary_cross_entropy_with_logits

        return binary_cross_entropy_with_logits(outputs.reshape(-1), labels.to(outputs.dtype))

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return expit(np.asarray(outputs, float).reshape(-1))

    def accepts(self, predictions: np.ndarray, items: int) -> bool:
        return predictions.shape == (items,) and _are_probabilities(predictions)

    def figure(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        """The AUC."""
        return statistics.value_of(statistics.auc(predictions, labels), len(labels))


@dataclass(frozen=True)
class Choice(Target):
    """A label names one of the options, and a prediction is a probability for each of them."""

    options: tuple[str, ...]

    name = "choice"
    headline = "accuracy"
    expects = "a probability for each item and option, whose sum over the options is 1"

    @property
    def outputs(self) -> int:
        return len(self.options)

    @property
    def classes(self) -> int:
        return len(self.options)

    def encoded(self, labels: pd.Series) -> np.ndarray:
        return pd.Index(self.options).get_indexer(labels).astype(np.int64)

    def loss(self, outputs: Any, labels: Any) -> Any:
        from torch.nn.functional import cross_entropy

        return cross_entropy(outputs, labels.long())

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(np.asarray(outputs, float), axis=1)

    def accepts(self, predictions: np.ndarray, items: int) -> bool:
        if predictions.shape != (items, self.classes) or not _are_probabilities(predictions):
            return False
        return np.allclose(predictions.sum(axis=1), 1, atol=1e-3)

    def figure(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        """The mean AUC of each option against the rest."""
        areas = [statistics.auc(predictions[:, option], labels == option) for option in np.unique(labels)]
        return statistics.value_of(statistics.mean_of(areas), len(labels))


@dataclass(frozen=True)
class Amount(Target):
    """A label is a number. A readout fits and predicts it standardised, so its unit changes nothing."""

    name = "amount"
    headline = "r"
    expects = "one finite number for each item"

    @property
    def classes(self) -> int:
        return 0

    def encoded(self, labels: pd.Series) -> np.ndarray:
        return labels.to_numpy(float)

    def for_fitting(self, labels: pd.Series) -> np.ndarray:
        amounts = self.encoded(labels)
        return ((amounts - amounts.mean()) / amounts.std()).astype(np.float32)

    def restored(self, predictions: np.ndarray, training_labels: pd.Series) -> np.ndarray:
        amounts = self.encoded(training_labels)
        return amounts.mean() + amounts.std() * predictions

    def weights(self, labels: np.ndarray) -> np.ndarray:
        return np.ones(len(labels))

    def loss(self, outputs: Any, labels: Any) -> Any:
        from torch.nn.functional import mse_loss

        return mse_loss(outputs.reshape(-1), labels.to(outputs.dtype))

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return np.asarray(outputs, float).reshape(-1)

    def accepts(self, predictions: np.ndarray, items: int) -> bool:
        return predictions.shape == (items,) and bool(np.isfinite(predictions).all())

    def figure(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        """The share of the labels' variance that is explained."""
        squared_error = np.mean((predictions - labels) ** 2)
        return float(1 - squared_error / (labels.var() or 1))


def _are_probabilities(values: np.ndarray) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def target_of(labels: pd.Series) -> Target:
    """A choice for categorical labels, an amount for floating-point ones, and otherwise yes or no."""
    if isinstance(labels.dtype, pd.CategoricalDtype):
        return Choice(tuple(labels.cat.categories))
    return Amount() if pd.api.types.is_float_dtype(labels) else YesNo()
