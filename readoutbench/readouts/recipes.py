"""How torch readouts are trained: one recipe for all features and one for points, set on validation data."""

from dataclasses import dataclass, replace

from readoutbench.protocols import Problem


@dataclass(frozen=True)
class Recipe:
    epochs: int
    rate: float  # Muon's; AdamW gets a quarter of it
    decay: float
    fits: int  # how many transformers are trained side by side, and averaged
    fewest_steps: int = 100
    most_steps: int = 1500
    # On the chosen layer alone, so many more groups of fits join in, each with its own order of batches.
    further_groups: int = 0
    further_fits: int = 12  # in each of them
    sharpness: float = 1.0  # multiplies the first layer's attention scores, so that its heads settle sooner
    leaning: float = 0.0  # added to a head's score for its own rare kind of token: see `leanings.py`


FEATURES = Recipe(epochs=12, rate=0.04, decay=0.3, fits=6, further_groups=2)
POINTS = Recipe(epochs=32, rate=0.02, decay=0.01, fits=1)


def recipe_for(problem: Problem) -> Recipe:
    usual = POINTS if problem.train.features.point_channels else FEATURES
    return replace(usual, **problem.recipe)
