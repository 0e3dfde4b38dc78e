"""Alignment: unwhitened PCA to one width, with one global scale, fitted on a sample of training items."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from readoutbench.protocols import Alignment, Tokens
from readoutbench.store import pad_tokens

# The sample has at least so many items and rows, unless it reaches one of the limits first.
FEWEST_ITEMS = 256
FEWEST_ROWS = 12_000
MOST_ITEMS = 4096
# Cells of one picture are much alike, so of a sample with more tokens than this, a random share is used.
MOST_ROWS = 2**14
MOST_SAMPLE_BYTES = 2**29
LARGEST_HALF = 65504
# Up to this many columns, or this many rows, the components are exact. Beyond both, subspace iteration.
EXACT_COLUMNS = 2048
EXACT_ROWS = 1024
ITERATIONS = 4
# Directions with less than this share of the largest variance are float32 rounding.
NOISE = 1e-7


def fit_pca(
    blocks: Callable[[], Iterator[np.ndarray]], width: int, device: str = "cpu"
) -> dict[str, np.ndarray]:
    """PCA of the rows that `blocks()` yields as (rows, d) arrays, each time it is called.

    Returns `mean` (d,), `components` (width, d), `variance` (width,) and `scale`, such that
    `(x - mean) @ components.T * scale` has a mean variance of 1. Components past the data's rank are zero.
    """
    import torch
    from scipy.linalg import eigh

    counts = []
    totals = []
    for block in blocks():
        counts.append(len(block))
        totals.append(block.sum(0, dtype=np.float64))
    rows = sum(counts)
    mean = (np.sum(totals, 0) / rows).astype(np.float32)
    columns = len(mean)

    def centred() -> Iterator[torch.Tensor]:
        return (torch.from_numpy(block - mean).to(device) for block in blocks())

    # Where there are many columns, the work is done in a smaller space that holds the components.
    basis = None
    if rows <= EXACT_ROWS and rows < columns:
        basis = torch.linalg.qr(torch.cat(list(centred())).T.cpu()).Q.to(device)
    elif columns > EXACT_COLUMNS:
        seeded = torch.Generator().manual_seed(0)
        basis = torch.randn(columns, 2 * width + 32, generator=seeded).to(device)
        for _ in range(ITERATIONS):
            image = sum((x.T @ (x @ basis)).cpu() for x in centred())
            basis = torch.linalg.qr(image).Q.to(device)
    reduced = (x if basis is None else x @ basis for x in centred())
    covariance: Any = sum((x.T @ x).cpu().double() for x in reduced) / rows
    size = len(covariance)
    largest = eigh(covariance.numpy(), subset_by_index=(max(0, size - width), size - 1))
    values, vectors = map(torch.from_numpy, largest)
    kept = int((values > NOISE * values[-1]).sum())
    top = vectors.flip(1)[:, :kept].float()
    top = (top if basis is None else basis.cpu() @ top).T.numpy()

    components = np.zeros((width, len(mean)), np.float32)
    variance = np.zeros(width)
    # An eigenvector's sign is arbitrary: make its largest entry positive.
    components[:kept] = top * np.sign(top[np.arange(kept), np.abs(top).argmax(1)])[:, None]
    variance[:kept] = values.flip(0)[:kept].numpy()
    scale = np.float32(variance.mean() ** -0.5 if kept else 1)
    return {"mean": mean, "components": components, "variance": variance, "scale": np.asarray(scale)}


def _rows(tokens: Tokens, alignment: Alignment) -> Any:
    """The tokens as PCA sees them: each by itself, or all of an item's as one."""
    if alignment.over == "tokens":
        return tokens
    return pad_tokens(Tokens(tokens.values.reshape(len(tokens.values), 1, -1)), 1)


def is_enough(sample: Sequence[Any], alignment: Alignment) -> bool:
    """Whether these training tokens are as many as PCA is fitted on."""
    items = sum(len(tokens.values) for tokens in sample)
    rows = sum(tokens.mask.sum() for tokens in sample) if alignment.over == "tokens" else items
    full = sum(tokens.values.nbytes for tokens in sample) >= MOST_SAMPLE_BYTES
    return full or items >= MOST_ITEMS or (items >= FEWEST_ITEMS and rows >= FEWEST_ROWS)


def fit_sample(sample: Sequence[Tokens], alignment: Alignment, device: str) -> dict[str, np.ndarray]:
    longest = max(tokens.values.shape[1] for tokens in sample)
    count = sum(np.sum(_rows(tokens, alignment).mask) for tokens in sample)

    def blocks() -> Iterator[np.ndarray]:
        random = np.random.default_rng(0)
        for tokens in sample:
            rows = _rows(pad_tokens(tokens, longest), alignment)
            used = rows.mask & (random.random(rows.mask.shape) < MOST_ROWS / count)
            yield rows.values.reshape(-1, rows.values.shape[2]) if used.all() else rows.values[used]

    return fit_pca(blocks, alignment.width, device)


def project(tokens: Tokens, pca: Mapping[str, np.ndarray], alignment: Alignment, device: str) -> Tokens:
    """Tokens are kept in half precision, which rounds their unit variance by a two-thousandth."""
    import torch

    if alignment.over == "items":
        # Tokens past any that the sample had have no variance in it, and so no part in a component.
        most = len(pca["mean"]) // tokens.values.shape[2]
        tokens = pad_tokens(Tokens(tokens.values[:, :most]), most)
    tokens = _rows(tokens, alignment)
    values, mean, matrix = (
        torch.from_numpy(one).to(device)
        for one in (tokens.values, pca["mean"], pca["components"] * pca["scale"])
    )
    found = torch.cat([(part - mean) @ matrix.T for part in values.split(8)])
    if alignment.over == "tokens":
        found = found.clamp(-LARGEST_HALF, LARGEST_HALF).half()
    return replace(tokens, values=found.cpu().numpy())
