"""The readouts that turn a pair of vectors into a response time, and the search for the smallest network."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

from readoutbench import statistics
from readoutbench.cache import cached_file, digest
from readoutbench.cache.code import code_digest
from readoutbench.errors import UserError
from readoutbench.features.pca import fit_pca
from readoutbench.ladder import climb, recorded_search
from readoutbench.progress import progress
from readoutbench.results import Rung, Search
from readoutbench.settings import Settings
from readoutbench_benchmarks.sameness import network
from readoutbench_benchmarks.sameness.datasets import views
from readoutbench_benchmarks.sameness.network import WIDTH, Pairs, Weights

CRITERION = 0.95
PAPER_UNITS = 200
BATCH = 32
LEARNING_RATE = 0.02
DEADLINE = 2.0  # seconds: the response time of a pair that never crosses the bound
# The farthest that training stretches a pair: one whose target still reaches the bound within a trial.
FARTHEST = 2.3
VALIDATION_PAIRS = 1000
MAX_PARAMETERS = 30_000_000


class Budget(NamedTuple):
    ladder: tuple[int, ...]
    simulated_steps: int
    own_steps: int


def budget(settings: Settings) -> Budget:
    if settings.size == "tiny":
        return Budget((4, 8, 16), 60, 10)
    return Budget((4, 8, 16, 24, 32, 48, 64, 128, PAPER_UNITS), 3000, 400)


@dataclass(frozen=True)
class Scale:
    """Centres vectors, and puts training vectors 1 apart on average: a mean target RT of 0.6 s."""

    centre: np.ndarray
    spacing: float

    @classmethod
    def of(cls, training: np.ndarray) -> Scale:
        distances = pdist(training[:: -(-len(training) // 500)])
        return cls(training.mean(0), float(distances.mean()) if distances.any() else 1.0)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """(n, width) float32, with zeros added up to the network's width."""
        scaled = ((vectors - self.centre) / self.spacing).astype(np.float32)
        return np.pad(scaled, ((0, 0), (0, max(0, WIDTH - scaled.shape[1]))))


def distances(pairs: Pairs) -> np.ndarray:
    return np.linalg.norm(pairs[0] - pairs[1], axis=1).astype(float)


def random_pairs(vectors: np.ndarray, count: int, rng: np.random.Generator) -> Pairs:
    left = rng.integers(len(vectors), size=count)
    right = (left + rng.integers(1, max(len(vectors), 2), size=count)) % len(vectors)
    return vectors[left], vectors[right]


def training_pairs(vectors: np.ndarray, rng: np.random.Generator) -> Pairs:
    """Random pairs, of which three in four are stretched or shrunk about their middle to a random distance.

    Two random views are seldom as close as a small turn leaves them, and the network has to time those too.
    """
    left, right = random_pairs(vectors, BATCH, rng)
    stretch = rng.uniform(0, FARTHEST, BATCH) / np.maximum(distances((left, right)), 1e-6)
    stretch[::4] = 1
    middle = (left + right) / 2
    half = (right - left) / 2 * stretch[:, None].astype(np.float32)
    return middle - half, middle + half


def _train(
    start: Weights, vectors: np.ndarray, steps: int, rate: float, rng: np.random.Generator
) -> tuple[Weights, np.ndarray]:
    # The matrices are too small to share out, and one thread gives one result whatever the number of cores.
    with threadpool_limits(1), progress(f"Accumulator of {len(start['bias'])} units", steps) as advance:

        def batch() -> Pairs:
            advance(1)
            return training_pairs(vectors, rng)

        return network.train(start, batch, steps, rate)


def _pretrained(units: int, steps: int) -> tuple[Weights, np.ndarray]:
    """The network after simulated vectors. It is the same for every representation and seed, and is kept."""

    def write(draft: Path) -> None:
        rng = np.random.default_rng(units)
        vectors = rng.normal(size=(20_000, WIDTH)) * np.arange(1, WIDTH + 1) ** -0.25
        start = network.initial_weights(units, rng)
        weights, losses = _train(start, Scale.of(vectors)(vectors), steps, LEARNING_RATE, rng)
        np.savez(draft, **{"losses": losses, **weights})  # type: ignore[arg-type]

    key = digest(code_digest(__name__), units, steps)
    with np.load(cached_file("sameness", f"accumulator-{key}.npz", write)) as file:
        weights = dict(file)
    return weights, weights.pop("losses")


def _widened(weights: Weights, training: np.ndarray) -> Weights:
    """Input weights for vectors wider than 12, which start out reading the 12 directions that vary most."""
    directions = fit_pca(lambda: iter([training]), WIDTH)["components"].T
    directions = directions / Scale.of(training @ directions).spacing
    return weights | {"input": np.concatenate([directions @ half for half in np.split(weights["input"], 2)])}


@dataclass(frozen=True)
class Timer:
    """A fitted readout. Without weights it is the linear one, which follows the target exactly."""

    weights: Weights | None
    losses: dict[str, np.ndarray]

    @property
    def parameters(self) -> int:
        return sum(value.size for value in self.weights.values()) if self.weights else 1

    def traces(self, pairs: Pairs) -> np.ndarray:
        """The decision variable up to the deadline, as (steps, pairs)."""
        assert self.weights
        steps = round(DEADLINE / network.STEP)
        parts = [(pairs[0][at : at + 256], pairs[1][at : at + 256]) for at in range(0, len(pairs[0]), 256)]
        return np.concatenate([network.output(self.weights, part, steps) for part in parts], axis=1)

    def times(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's response time in seconds, and whether it crossed the bound."""
        if self.weights is None:
            return network.MEAN_RT * distances(pairs), np.ones(len(pairs[0]), bool)
        crossing = network.first_crossing(self.traces(pairs)).astype(float)
        return np.nan_to_num(crossing, nan=DEADLINE), np.isfinite(crossing)


def fit(training: np.ndarray, units: int | None, settings: Settings) -> Timer:
    """Train on scaled (n, width) vectors, after simulated ones. No units means the linear readout."""
    if units is None:
        return Timer(None, {})
    count = network.count_parameters(units, training.shape[1])
    if count > MAX_PARAMETERS:
        raise UserError(
            f"An accumulator of {units} units on {training.shape[1]:,} features has {count:,} parameters, "
            f"and the limit is {MAX_PARAMETERS:,}; drop --no-pca, lower --grid, or use --readout linear."
        )
    _, simulated_steps, own_steps = budget(settings)
    start, simulated = _pretrained(units, simulated_steps)
    start = _widened(start, training) if training.shape[1] > WIDTH else start
    weights, own = _train(start, training, own_steps, LEARNING_RATE / 3, np.random.default_rng(settings.seed))
    return Timer(weights, {"simulated": simulated, "own": own})


def climb_on(training: np.ndarray, validation: np.ndarray, settings: Settings, whole: bool) -> Search:
    """Climb the ladder on scaled vectors. A rung's score is r between RT and distance on validation pairs."""
    pairs = random_pairs(validation, VALIDATION_PAIRS, np.random.default_rng(VALIDATION_PAIRS))

    def attempt(shape: dict[str, int]) -> Rung:
        timer = fit(training, shape["units"], settings)
        r = statistics.correlation(timer.times(pairs)[0], distances(pairs))(np.ones((1, VALIDATION_PAIRS)))
        return Rung(shape={**shape}, parameters=timer.parameters, score=float(np.nan_to_num(r[0])))

    return climb(
        [{"units": units} for units in budget(settings).ladder],
        lambda shape: network.count_parameters(shape["units"], training.shape[1]),
        attempt,
        metric="rt_distance_r",
        criterion=settings.criterion or CRITERION,
        trials=VALIDATION_PAIRS,
        whole=whole,
    )


def poses() -> tuple[np.ndarray, np.ndarray]:
    """The idealised representation: scaled rotation matrices, for training and for validation."""
    rng = np.random.default_rng(0)
    matrices = np.array([views.from_any_direction(rng).ravel() for _ in range(1000)])
    scale = Scale.of(matrices[:500])
    return scale(matrices[:500]), scale(matrices[500:])


def search(settings: Settings) -> Search:
    """The fewest units for rotation matrices. One answer serves every dataset, representation and seed."""
    settings = Settings(size=settings.size, criterion=settings.criterion or CRITERION)

    size = "tiny" if settings.size == "tiny" else "default"
    record = Path(__file__).parent / f"searches/{size}-{settings.criterion}.json"
    key = digest(code_digest(__name__), budget(settings), settings.criterion)
    return recorded_search(record, key, lambda: climb_on(*poses(), settings, whole=False))
