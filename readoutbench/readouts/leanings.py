"""Where attention's heads start: each on one kind of token, which is found without labels.

Even attention dilutes a small object among hundreds of cells. Where the answer needs several such objects at
once, no gradient leads to any of them, and training never leaves chance.
"""

from __future__ import annotations

import numpy as np

from readoutbench.store import Examples

SAMPLED_ITEMS = 128
COMMON_KINDS = 2  # so many of the largest clusters, such as the background, get no head
ITERATIONS = 20


def _clusters(rows: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """K-means: (count, width) centres, and their sizes. scikit-learn's own varies with its threads."""
    from sklearn.cluster import kmeans_plusplus

    centres, _ = kmeans_plusplus(rows, count, random_state=seed)
    for _ in range(ITERATIONS):
        nearest = (rows @ centres.T - (centres**2).sum(1) / 2).argmax(1)
        members = np.eye(count, dtype=rows.dtype)[nearest]
        sizes = members.sum(0)
        centres = members.T @ rows / sizes.clip(min=1)[:, None]
    return centres, sizes


def rare_kinds(examples: Examples, fits: int, heads: int, seed: int) -> np.ndarray:
    """(fits, heads, width): directions along which a token of one kind lies 1 beyond an ordinary token.

    Kinds are clusters of what sets a token apart from the usual one in its place, the rarest first.
    """
    step = max(1, len(examples) // SAMPLED_ITEMS)
    tokens = examples.take(np.arange(len(examples))[::step][:SAMPLED_ITEMS])
    values = np.where(tokens.mask[..., None], tokens.values, 0).astype(np.float32)
    usual = values.sum(0) / tokens.mask.sum(0).clip(min=1)[:, None].astype(np.float32)
    departures = (values - usual)[tokens.mask]
    variance = values[tokens.mask].var(0)
    varies = variance > 1e-6 * variance.max()
    directions = np.zeros((fits, heads, len(variance)), np.float32)
    if len(departures) < heads + COMMON_KINDS:
        return directions
    for fit, own_seed in enumerate(np.random.SeedSequence(seed).generate_state(fits).tolist()):
        centres, sizes = _clusters(departures, heads + COMMON_KINDS, own_seed)
        rarest = centres[np.argsort(sizes, kind="stable")[:heads]]
        # Dividing by the variance turns each away from the columns in which all tokens differ.
        telling = np.divide(rarest, variance, out=np.zeros_like(rarest), where=varies)
        reach = (telling * rarest).sum(1, keepdims=True)
        np.divide(telling, reach, out=directions[fit], where=reach > 1e-6)
    return directions
