"""`--precision auto`: bf16 where the device has it and a sample of aligned features agrees with fp32."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from readoutbench.cache import cached_file, digest
from readoutbench.cache.code import code_digest
from readoutbench.cache.fingerprint import merely_running
from readoutbench.datasets import Item
from readoutbench.features.encoding import encode_items
from readoutbench.features.extraction import Extraction
from readoutbench.features.histories import changes_in, join
from readoutbench.features.pca import fit_pca

# With fewer frames than this, the check would cost more time than bf16 saves.
FEWEST_FRAMES = 512
SAMPLE_FRAMES = 16
FEWEST_SAMPLED = 2
PCA_ROWS = 512
# How far aligned features may move, as a share of their spread. They then still correlate at 0.99.
TOLERANCE = 0.14


def _sample(extraction: Extraction) -> list[Item]:
    """Items of a few stimuli from the leading part, which holds no test item if there are training ones."""
    items = list({item.stimulus: item for item in extraction.parts[0].items}.values())
    return items[: max(FEWEST_SAMPLED, SAMPLE_FRAMES // len(items[0].frames))]


def _rows(extraction: Extraction, layers: Sequence[str], precision: str) -> dict[str, np.ndarray]:
    """Each layer's (tokens, width) for the sample, as PCA gets them."""
    items = _sample(extraction)
    settings = replace(extraction.settings, precision=precision)
    found = encode_items(extraction.rep, items, layers, extraction.grid, settings, extraction.even)
    rows = {}
    for layer, tokens in found.items():
        if extraction.reduction.joins:
            tokens = join(tokens, items, changes_in(tokens, items))
        rows[layer] = tokens.values[tokens.mask]
    return rows


def _aligned_error(exact: np.ndarray, rounded: np.ndarray, width: int) -> float:
    """How far the rounded rows lie from the exact ones after PCA, as a share of the exact ones' spread."""
    if np.array_equal(exact, rounded):
        return 0.0
    fitted_on = exact[:: math.ceil(len(exact) / PCA_ROWS)]
    pca = fit_pca(lambda: iter([fitted_on]), width)
    spread = np.linalg.norm((exact - pca["mean"]) @ pca["components"].T)
    moved = np.linalg.norm((rounded - exact) @ pca["components"].T)
    return float(moved / spread) if spread else math.inf


def rounding_errors(extraction: Extraction, layers: Sequence[str]) -> dict[str, float]:
    """How far bf16 moves each layer's aligned features, as a share of their spread."""
    alignment: Any = extraction.reduction.alignment
    exact = _rows(extraction, layers, "fp32")
    try:
        rounded = _rows(extraction, layers, "bf16")
        return {layer: _aligned_error(exact[layer], rounded[layer], alignment.width) for layer in layers}
    except Exception:  # the model has just run in fp32, so whatever stops it here is bf16
        return dict.fromkeys(layers, math.inf)


def automatic_precision(extraction: Extraction, layers: Sequence[str], before: Callable[[], object]) -> str:
    """The precision for these features. The model runs only if the cache has no verdict, after `before()`."""
    frames = {(item.stimulus, frame) for item in extraction.items for frame in item.frames}
    if not extraction.reduction.alignment or len(frames) < FEWEST_FRAMES:
        return "fp32"
    from readoutbench.models.devices import has_bf16, resolve_device

    device = resolve_device(extraction.settings.device)
    if not has_bf16(device):
        return "fp32"

    def measure(draft: Path) -> None:
        with merely_running(extraction.rep.given):
            before()
            draft.write_text(json.dumps(rounding_errors(extraction, layers)))

    key = digest(extraction.parts[0].key, layers, device.partition(":")[0], code_digest(__name__))
    errors = json.loads(cached_file("layers", f"{key}.json", measure).read_bytes())
    # A model whose features do not move at all takes no notice of the precision.
    return "bf16" if 0 < max(errors.values()) <= TOLERANCE else "fp32"
