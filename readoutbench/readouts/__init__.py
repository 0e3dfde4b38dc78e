"""Readouts: small models fitted on frozen features. Their libraries load when they are fitted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from readoutbench.protocols import Predictor, Problem


class LinearReadout:
    """Logistic regression on all of an item's tokens or, for an amount, ridge regression."""

    def fit(self, problem: Problem) -> Predictor:
        from readoutbench.readouts.linear_path import fit_linear

        return fit_linear(problem)


@dataclass(frozen=True)
class TransformerReadout:
    """The readout paper's transformer: 1 layer, 4 heads and width 128."""

    layers: int = 1
    heads: int = 4
    width: int = 128

    @property
    def shape(self) -> dict[str, int]:
        return asdict(self)

    def fit(self, problem: Problem) -> Predictor:
        from readoutbench.readouts.transformer import fit_transformer

        return fit_transformer(problem, **self.shape)


@dataclass(frozen=True)
class TorchReadout:
    """A torch module, trained as our transformer is.

    `build(tokens, width)` gives a module that turns (batch, tokens, width) features into one number an
    item: a logit, or a standardised amount. For a choice, `build` also gets `outputs`, the number of options,
    and the module gives a logit for each.
    """

    build: Callable[..., Any]

    @property
    def name(self) -> str:
        return getattr(self.build, "__name__", "TorchReadout")

    def fit(self, problem: Problem) -> Predictor:
        from readoutbench.readouts.network import fit_module

        return fit_module(problem, self.build)
