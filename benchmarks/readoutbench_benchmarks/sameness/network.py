"""The recurrent network and its training by back-propagation through time.

    h <- h + (STEP / TAU) (-h + tanh(h W + [x1, x2] U + b)),    y = h w + b0

The gradient is written out in numpy. A trial is 150 products of small matrices, so autograd would spend most
of its time on bookkeeping, and a run on saved features needs no torch.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

STEP = 0.01  # seconds
TAU = 0.1  # seconds
LEAK = STEP / TAU
TRIAL_STEPS = 150
BOUND = 0.95
MEAN_RT = 0.6  # seconds
# Inputs are scaled so that training pairs are 1 apart on average, which fixes the target's constant c.
RATE = BOUND / MEAN_RT
WIDTH = 12

Weights = dict[str, np.ndarray]
Pairs = tuple[np.ndarray, np.ndarray]  # left and right, each (pairs, width)


def count_parameters(units: int, width: int = WIDTH) -> int:
    return units * (2 * width + units + 2) + 1


def initial_weights(units: int, rng: np.random.Generator) -> Weights:
    """A start from which training is quick. No weight stays tied to another, or fixed.

    Most units see the difference of the inputs, along evenly spread directions. The rest excite themselves,
    so that they integrate what the others tell them, and drive the output.
    """
    slow = max(1, units // 8)
    fast = units - slow
    directions = rng.normal(size=(WIDTH, fast))
    across, _, down = np.linalg.svd(directions - directions.mean(1, keepdims=True), full_matrices=False)
    left = np.pad(across @ down * np.sqrt(fast / len(down)), ((0, 0), (0, slow)))
    recurrent = rng.normal(size=(units, units)) * 0.05 / np.sqrt(units)
    recurrent[fast:, fast:] += np.eye(slow)
    recurrent[:fast, fast:] += 1 / fast
    weights = {
        "input": np.concatenate([left, -left]),
        "recurrent": recurrent,
        "bias": np.repeat([0.7, 0.0], [fast, slow]),
        "output": np.repeat([0.0, 1 / slow], [fast, slow]),
        "offset": np.zeros(1),
    }
    return {name: value.astype(np.float32) for name, value in weights.items()}


def target(distance: np.ndarray, steps: int) -> np.ndarray:
    """min(c t / distance, 1), as (steps, pairs). At zero distance it is 1 from the first step."""
    times = STEP * np.arange(1, steps + 1, dtype=distance.dtype)[:, None]
    return np.minimum(RATE * times / np.maximum(distance, 1e-9), 1)


def _unroll(weights: Weights, inputs: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """States (steps + 1, pairs, units), starting from rest, and the tanh that drove each step."""
    drive = inputs @ weights["input"] + weights["bias"]
    states = np.zeros((steps + 1, *drive.shape), drive.dtype)
    rates = np.empty((steps, *drive.shape), drive.dtype)
    for before, after, rate in zip(states, states[1:], rates, strict=False):
        np.dot(before, weights["recurrent"], out=rate)
        rate += drive
        np.tanh(rate, out=rate)
        np.subtract(rate, before, out=after)
        after *= LEAK
        after += before
    return states, rates


def output(weights: Weights, pairs: Pairs, steps: int) -> np.ndarray:
    """The decision variable after each step, as (steps, pairs)."""
    states, _ = _unroll(weights, np.concatenate(pairs, axis=1), steps)
    return states[1:] @ weights["output"] + weights["offset"]


def loss_and_gradient(weights: Weights, pairs: Pairs) -> tuple[float, Weights]:
    """Mean squared error against the target, and its gradient.

    The bound absorbs: once the target is 1, an output above it is no error.
    """
    inputs = np.concatenate(pairs, axis=1)
    states, rates = _unroll(weights, inputs, TRIAL_STEPS)
    units = states.shape[-1]
    wanted = target(np.linalg.norm(pairs[0] - pairs[1], axis=1), TRIAL_STEPS)
    error = states[1:] @ weights["output"] + weights["offset"] - wanted
    error[(wanted >= 1) & (error > 0)] = 0

    by_state = error[..., None] * weights["output"]
    by_drive = np.square(rates, out=rates)
    by_drive -= 1
    by_drive *= -LEAK
    backward = np.ascontiguousarray(weights["recurrent"].T)
    carried = np.zeros_like(states[0])
    for direct, slope in zip(by_state[::-1], by_drive[::-1], strict=True):
        carried += direct
        slope *= carried
        carried *= 1 - LEAK
        carried += slope @ backward
    by_input = by_drive.sum(axis=0)
    sums = {
        "input": inputs.T @ by_input,
        "recurrent": states[:-1].reshape(-1, units).T @ by_drive.reshape(-1, units),
        "bias": by_input.sum(axis=0),
        "output": error.reshape(-1) @ states[1:].reshape(-1, units),
        "offset": error.sum().reshape(1),
    }
    return float(np.mean(error**2)), {name: value * (2 / error.size) for name, value in sums.items()}


def train(start: Weights, batch: Callable[[], Pairs], steps: int, rate: float) -> tuple[Weights, np.ndarray]:
    """Adam, at a learning rate that falls to 0 from `rate`. Returns the weights and each step's loss."""
    # The more weights feed a unit, the less each of them should move.
    fan_in = {"input": len(start["input"]) / (2 * WIDTH), "bias": 1.0, "offset": 10.0}
    rates = {name: rate / fan_in.get(name, max(len(start["bias"]), 16) / 64) ** 0.5 for name in start}
    weights = {name: value.copy() for name, value in start.items()}
    mean = {name: np.zeros_like(value) for name, value in start.items()}
    square = {name: np.zeros_like(value) for name, value in start.items()}
    losses = np.empty(steps)
    usual = np.inf
    for step in range(1, steps + 1):
        losses[step - 1], gradient = loss_and_gradient(weights, batch())
        # Near a bifurcation there are rare, huge gradients, which would undo what was learnt.
        norm = float(np.sqrt(sum(np.vdot(value, value) for value in gradient.values()))) + 1e-12
        clip = min(1.0, 2 * usual / norm)
        usual = norm if step == 1 else 0.9 * usual + 0.1 * clip * norm
        schedule = min(step / 20, 1.0) * (1 - (step - 1) / steps)
        correction = (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for name, value in gradient.items():
            mean[name] += 0.1 * (clip * value - mean[name])
            square[name] += 0.01 * ((clip * value) ** 2 - square[name])
            weights[name] -= rates[name] * schedule * correction * mean[name] / (np.sqrt(square[name]) + 1e-9)
    return weights, losses


def first_crossing(trace: np.ndarray) -> np.ndarray:
    """Seconds until (steps, pairs) first reaches the bound, interpolated within the step, or else NaN."""
    step = np.argmax(trace >= BOUND, axis=0)
    pair = np.arange(trace.shape[1])
    after = trace[step, pair]
    before = np.where(step > 0, trace[step - 1, pair], 0.0)
    crossed = after >= BOUND
    share = (BOUND - before) / np.where(crossed, after - before, 1.0)
    return np.where(crossed, STEP * (step + share), np.nan)
