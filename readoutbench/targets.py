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
from scipy.special import expit, logit, softmax

from readoutbench import statistics
from readoutbench.results import Metric, Statistic

LEAST_PROBABILITY = 1e-10


class Target(ABC):
    """Predictions are (items,) or, for a choice, (items, options). Labels are as `encoded` gives them."""

    name: ClassVar[str]  # as results record it, and as users declare it
    headline: ClassVar[str]  # the main metric
    expects: ClassVar[str]  # what a readout must give, in words
    captions: ClassVar[dict[str, str]]  # for a result's columns and baselines
    # The standard deviation of levelled outputs. Two classes that lie far apart get 12% and 88%.
    levelled_spread: ClassVar[float] = 2.0

    # Fitting.

    @property
    def outputs(self) -> int:
        """How many numbers a network gives for an item."""
        return 1

    @property
    @abstractmethod
    def class_names(self) -> tuple[str, ...]:
        """The possible answers, as a reader sees them. An amount has none."""

    @property
    def classes(self) -> int:
        return len(self.class_names)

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
    def outputs_of(self, predictions: np.ndarray) -> np.ndarray:
        """(items, outputs) that give these predictions."""

    @abstractmethod
    def accepts(self, predictions: np.ndarray, items: int) -> bool:
        """Whether a readout gave what is expected for that many items."""

    @abstractmethod
    def figure(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        """How good some predictions are, without deciding on answers. Higher is better."""

    # Answering and scoring.

    @abstractmethod
    def answers(self, predictions: np.ndarray, labels: np.ndarray, threshold: float = 0.5) -> dict[str, Any]:
        """A result's columns: each item's `prediction` as one number, and its `decision` as a label."""

    def levelled(self, predictions: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The predictions whose outputs have a mean of 0 and a fixed spread on the `known` items."""
        outputs = self.outputs_of(predictions)
        centred = outputs - outputs[known].mean(axis=0)
        spread = centred[known].std()
        varies = spread > 1e-9 * np.abs(outputs[known]).max()
        return self.predictions(centred * self.levelled_spread / (spread if varies else np.inf))

    def certain(self, labels: np.ndarray) -> np.ndarray:
        """The predictions of one who knows the labels."""
        return labels.astype(float)

    def words(self, labels: pd.Series) -> pd.Series:
        """A table's labels as a reader sees them."""
        return labels.astype(str)

    @property
    @abstractmethod
    def metrics(self) -> dict[str, Metric]:
        """By name, with the headline first."""

    @property
    def statistic(self) -> Statistic:
        """The headline's."""
        statistic = self.metrics[self.headline].statistic
        assert statistic
        return statistic

    @abstractmethod
    def chance(self, test: pd.DataFrame) -> dict[str, float]:
        """Each metric of the best constant answer, for stimuli with a `label` and a `stratum`."""

    @property
    def facts(self) -> dict[str, Any]:
        """What a result records of the target."""
        return {"target": self.name}


def _accuracy(classes: int) -> Metric:
    return Metric(
        label="Accuracy",
        sentence="The share of right answers. Scenarios count equally, and so do unbalanced labels.",
        floor=1 / classes,
        statistic=Statistic(kind="accuracy", strata="stratum"),
    )


def _constant_accuracy(test: pd.DataFrame) -> float:
    shares = pd.crosstab(test["stratum"], test["label"], normalize="index")
    return float(shares.mean().max())


def _are_probabilities(values: np.ndarray) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


@dataclass(frozen=True)
class YesNo(Target):
    """Labels are true or false, and a prediction is the probability of yes."""

    name = "yes-no"
    headline = "accuracy"
    expects = "one probability, 0 to 1, for each item"
    captions: ClassVar = {
        "prediction": "The readout's probability of yes",
        "human": "The share of people who said yes",
    }

    @property
    def class_names(self) -> tuple[str, ...]:
        return ("no", "yes")

    def encoded(self, labels: pd.Series) -> np.ndarray:
        return labels.to_numpy(bool)

    def loss(self, outputs: Any, labels: Any) -> Any:
        from torch.nn.functional import binary_cross_entropy_with_logits

        return binary_cross_entropy_with_logits(outputs.reshape(-1), labels.to(outputs.dtype))

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return expit(np.asarray(outputs, float).reshape(-1))

    def outputs_of(self, predictions: np.ndarray) -> np.ndarray:
        return logit(predictions.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))[:, None]

    def accepts(self, predictions: np.ndarray, items: int) -> bool:
        return predictions.shape == (items,) and _are_probabilities(predictions)

    def figure(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        """The AUC."""
        return statistics.value_of(statistics.auc(predictions, labels), len(labels))

    def answers(self, predictions: np.ndarray, labels: np.ndarray, threshold: float = 0.5) -> dict[str, Any]:
        return {"prediction": predictions, "decision": predictions > threshold}

    def words(self, labels: pd.Series) -> pd.Series:
        return labels.map({True: "yes", False: "no"})

    @property
    def metrics(self) -> dict[str, Metric]:
        auc = Metric(
            label="AUC",
            sentence="The chance that a yes scores above a no.",
            floor=0.5,
            statistic=Statistic(kind="auc"),
        )
        return {"accuracy": _accuracy(self.classes), "auc": auc}

    def chance(self, test: pd.DataFrame) -> dict[str, float]:
        return {"accuracy": _constant_accuracy(test), "auc": 0.5}


@dataclass(frozen=True)
class Choice(Target):
    """A label names one of the options, and a prediction is a probability for each of them."""

    options: tuple[str, ...]

    name = "choice"
    headline = "accuracy"
    expects = "a probability for each item and option, whose sum over the options is 1"
    captions: ClassVar = {
        "prediction": "The readout's probability of the right option",
        "probabilities": "The readout's probability of each option",
        "human": "The share of people who chose the right option",
        "human_shares": "The share of people who chose each option",
    }

    @property
    def outputs(self) -> int:
        return len(self.options)

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.options

    def encoded(self, labels: pd.Series) -> np.ndarray:
        return pd.Index(self.options).get_indexer(labels).astype(np.int64)

    def loss(self, outputs: Any, labels: Any) -> Any:
        from torch.nn.functional import cross_entropy

        return cross_entropy(outputs, labels.long())

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(np.asarray(outputs, float), axis=1)

    def outputs_of(self, predictions: np.ndarray) -> np.ndarray:
        logs = np.log(predictions.clip(LEAST_PROBABILITY))
        return logs - logs.mean(axis=1, keepdims=True)

    def accepts(self, predictions: np.ndarray, items: int) -> bool:
        if predictions.shape != (items, self.classes) or not _are_probabilities(predictions):
            return False
        return np.allclose(predictions.sum(axis=1), 1, atol=1e-3)

    def figure(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        """The mean AUC of each option against the rest."""
        areas = [statistics.auc(predictions[:, option], labels == option) for option in np.unique(labels)]
        return statistics.value_of(statistics.mean_of(areas), len(labels))

    def answers(self, predictions: np.ndarray, labels: np.ndarray, threshold: float = 0.5) -> dict[str, Any]:
        return {
            "prediction": predictions[np.arange(len(labels)), labels],
            "decision": np.array(self.options)[predictions.argmax(axis=1)],
            "probabilities": predictions.tolist(),
        }

    def certain(self, labels: np.ndarray) -> np.ndarray:
        return np.eye(self.classes)[labels]

    @property
    def metrics(self) -> dict[str, Metric]:
        return {"accuracy": _accuracy(self.classes)}

    def chance(self, test: pd.DataFrame) -> dict[str, float]:
        return {"accuracy": _constant_accuracy(test)}

    @property
    def facts(self) -> dict[str, Any]:
        return super().facts | {"options": list(self.options)}


@dataclass(frozen=True)
class Amount(Target):
    """A label is a number. A readout fits and predicts it standardised, so its unit changes nothing."""

    name = "amount"
    headline = "r"
    expects = "one finite number for each item"
    levelled_spread = 1.0
    captions: ClassVar = {
        "prediction": "The amount that the readout gives; under cross-validation, in standard deviations",
        "decision": "The amount that the readout gives, in the label's unit",
        "human": "People's mean rating",
    }

    @property
    def class_names(self) -> tuple[str, ...]:
        return ()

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

    def outputs_of(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, None]

    def accepts(self, predictions: np.ndarray, items: int) -> bool:
        return predictions.shape == (items,) and bool(np.isfinite(predictions).all())

    def figure(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        """The share of the labels' variance that is explained."""
        squared_error = np.mean((predictions - labels) ** 2)
        return float(1 - squared_error / (labels.var() or 1))

    def answers(self, predictions: np.ndarray, labels: np.ndarray, threshold: float = 0.5) -> dict[str, Any]:
        return {"prediction": predictions, "decision": predictions}

    @property
    def metrics(self) -> dict[str, Metric]:
        r = Metric(
            label="r",
            sentence="Correlation with the true amount. Scenarios count equally.",
            floor=0,
            statistic=Statistic(kind="correlation", strata="stratum"),
        )
        error = Metric(
            label="Error",
            sentence="The mean distance from the true amount, in its own unit. Scenarios count equally.",
            higher_is_better=False,
            statistic=Statistic(kind="error", of="decision", strata="stratum"),
        )
        return {"r": r, "error": error}

    def chance(self, test: pd.DataFrame) -> dict[str, float]:
        amounts = test["label"].to_numpy(float)
        weights = 1 / test.groupby("stratum")["label"].transform("size").to_numpy()
        order = np.argsort(amounts)
        median = amounts[order][np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]
        return {"r": 0.0, "error": float(np.average(np.abs(amounts - median), weights=weights))}


def target_of(labels: pd.Series) -> Target:
    """A choice for categorical labels, an amount for floating-point ones, and otherwise yes or no."""
    if isinstance(labels.dtype, pd.CategoricalDtype):
        return Choice(tuple(labels.cat.categories))
    return Amount() if pd.api.types.is_float_dtype(labels) else YesNo()
