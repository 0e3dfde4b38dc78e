"""The checks that every representation should pass, on a few made-up stimuli."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from readoutbench.cache import cached_file, digest
from readoutbench.cache.code import code_digest
from readoutbench.datasets import SNIPPET_SECONDS, Item
from readoutbench.errors import UserError
from readoutbench.features.encoding import encode_items
from readoutbench.features.representations import identity, sampling_of
from readoutbench.protocols import Representation, Tokens
from readoutbench.scene import Body, Camera, Mesh, Scene
from readoutbench.settings import Settings

STIMULI = 3
FPS = 100
SIDE = 224  # as generated stimuli have for a model that declares no size
GRID = 2
# The most that two results may differ, as a share of their length, and still count as rounding.
ROUNDING = {"fp32": 1e-4, "fp16": 2e-2, "bf16": 1e-1}
CORNERS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]], np.float32)
TETRAHEDRON = Mesh(0.2 * CORNERS, np.array([[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]], np.int32))


@dataclass(frozen=True)
class _MadeUp:
    """Coloured blocks that slide, or solids that drift. Scenes differ in their number of objects."""

    number: int

    @property
    def digest(self) -> str:
        return f"made-up-{self.number}"

    def frames(self, indices: Sequence[int], size: int | None = None) -> np.ndarray:
        blocks = np.random.default_rng(self.number).integers(0, 256 // (1 + self.number), (8, 8, 3), np.uint8)
        image = blocks.repeat(SIDE // 8, 0).repeat(SIDE // 8, 1)
        return np.stack([np.roll(image, index, 1) for index in indices])

    def scene(self, indices: Sequence[int]) -> Scene:
        bodies = (
            Body(TETRAHEDRON, (1.0, 0.0, 0.0), "agent"),
            Body(TETRAHEDRON, (1.0, 1.0, 0.0), "patient"),
            *(Body(TETRAHEDRON, (0.2, 0.4, 0.8)) for _ in range(self.number)),
        )
        start, velocity = np.random.default_rng(self.number).uniform(0.2, 1, (2, len(bodies), 3))
        positions = start + velocity / FPS * np.array(indices)[:, None, None]
        rotations = np.tile(np.eye(3), (len(indices), len(bodies), 1, 1))
        camera = Camera((3.0, -3.0, 2.0), (0.0, 0.0, 0.0))
        return Scene(bodies, positions.astype(np.float32), rotations.astype(np.float32), camera)


def _items(rep: Representation, settings: Settings) -> list[Item]:
    """Snippets, with the frames that a run would choose. An image model takes them one by one."""
    frames: tuple[int, ...] = (0,)
    times: tuple[float, ...] = (0.0,)
    if rep.needs != "images":
        last = round(SNIPPET_SECONDS * FPS)
        frames, times = sampling_of(rep, settings).choose(0, last, SNIPPET_SECONDS, last + 1)
    return [Item(f"stimulus {n}", f"stimulus {n}", _MadeUp(n), "test", frames, times) for n in range(STIMULI)]


def _rows(tokens: Tokens) -> list[np.ndarray]:
    """Each item's real tokens."""
    assert tokens.mask is not None
    return [values[real] for values, real in zip(tokens.values, tokens.mask, strict=True)]


def _constant(rows: Sequence[np.ndarray]) -> bool:
    return all(np.array_equal(rows[0], row) for row in rows)


def check_representation(
    rep: Representation, layers: Sequence[str], settings: Settings, items: Sequence[Item] = ()
) -> list[str]:
    """The names of the checks that it passes. The first that fails raises `UserError`.

    `items` take the place of the made-up stimuli, whose size a model need not accept.
    """
    # A rollout magnifies rounding, which would pass for a dependence on the batch.
    own = bool(items)
    items = [replace(item, rollout=0.0) for item in items] or _items(rep, settings)
    # Without the method, an object is hashed as it stands, and may rightly load its weights on first use.
    key = identity(rep) if rep.fingerprint else None

    def encode(some: Sequence[Item], names: Sequence[str] = layers) -> dict[str, list[np.ndarray]]:
        try:
            found = encode_items(rep, some, names, settings.grid or GRID, settings)
        except UserError:
            raise
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise UserError(
                f"The model fails on a batch of {len(some)} {rep.needs} ({type(error).__name__}: {cause}); "
                "`encode` gets them as `batch.inputs`, a list of any length."
            ) from error
        return {layer: _rows(tokens) for layer, tokens in found.items()}

    alone = encode(items, layers[:1]) if len(layers) > 1 else None
    first = encode(items)  # encoding refuses wrong shapes and values that are not finite
    passed = ["shapes", "finite values"]

    def agree(name: str, again: dict[str, list[np.ndarray]], fault: str, start: int = 0) -> None:
        for layer, rows in again.items():
            for old, new in zip(first[layer][start:], rows, strict=False):
                allowed = ROUNDING[settings.arithmetic] * np.linalg.norm(old)
                if old.shape != new.shape or np.linalg.norm(old - new) > allowed:
                    raise UserError(f"The check of {name} fails: layer {layer!r} {fault}.")
        if name not in passed:
            passed.append(name)

    agree(
        "determinism",
        encode(items),
        "differs between two runs on the same inputs; call eval() on torch modules, seed anything random "
        "inside `encode`, and keep no state between calls",
    )
    for n, item in enumerate(items):
        agree(
            "batch independence",
            encode([item]),
            "depends on what else is in the batch; call eval() for batch norm, take no statistic across the "
            "batch, and return a mask with any padding",
            start=n,
        )
    if alone:
        agree(
            "layer independence",
            alone,
            "depends on which other layers are asked for; copy it before a later step changes it in place",
        )
    for layer, rows in first.items():
        if _constant(rows) and (not own or _constant(encode(_items(rep, settings))[layer])):
            raise UserError(
                f"The check of sensitivity fails: layer {layer!r} is the same for different {rep.needs}; "
                "compute it from `batch.inputs`, and check that the weights are loaded."
            )
    passed.append("sensitivity")
    if key is not None:
        if identity(rep) != key:
            raise UserError(
                "The check of the fingerprint fails: it changes when the model runs, so nothing would be "
                "cached; make `fingerprint()` depend on code, weights and settings alone."
            )
        passed.append("stable fingerprint")
    return passed


def check_once(rep: Representation, layers: Sequence[str], settings: Settings, items: Sequence[Item]) -> None:
    """A model that declares its size gets inputs of one shape from every dataset, so its pass is cached."""

    def check(draft: Path) -> None:
        draft.write_text("\n".join(check_representation(rep, layers, settings, items)))

    if not (rep.size and rep.fingerprint):
        check_representation(rep, layers, settings, items)
        return
    frames = None if rep.needs == "images" else [len(item.frames) for item in items]
    how = settings.grid, settings.device, settings.arithmetic
    key = digest(identity(rep), layers, frames, how, code_digest(__name__))
    cached_file("layers", f"{key}.txt", check)
