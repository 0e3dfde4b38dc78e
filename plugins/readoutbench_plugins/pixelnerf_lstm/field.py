"""A radiance field conditioned on one image's features, and volume rendering.

Points are in the frame of the camera that took that image: right, up and forward, in units of its distance
from what it looks at.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from readoutbench.render.geometry import camera_axes
from readoutbench.scene import Camera
from readoutbench.training.examples import SIDE

# The widest range of depths that is sampled.
NEAR = 0.5
FAR = 1.9
FREQUENCIES = 6


def rays(source: Camera, target: Camera, pixels: np.ndarray) -> np.ndarray:
    """(R, 2, 3): the origin and direction of the target's rays through pixels numbered row by row.

    A step of 1 along a direction is a step of 1 in the target's depth.
    """
    rows, columns = (np.array(np.divmod(pixels, SIDE)) + 0.5) * 2 / SIDE - 1
    spread = np.tan(np.radians(target.fov) / 2)
    directions = np.stack([columns * spread, -rows * spread, np.ones(len(pixels))], 1) @ camera_axes(target)
    unit = np.linalg.norm(np.subtract(source.target, source.position))
    origins = np.broadcast_to(np.subtract(target.position, source.position) / unit, directions.shape)
    return (np.stack([origins, directions], 1) @ camera_axes(source).T).astype(np.float32)


def features_at(maps: Tensor, points: Tensor, spreads: Tensor) -> Tensor:
    """(B, R, S, channels): the features where (B, R, S, 3) points fall in each image.

    `spreads` holds the tangent of half of each image's field of view.
    """
    depth = points[..., 2:].clamp(min=1e-3) * spreads.view(-1, 1, 1, 1)
    where = points[..., :2] * points.new_tensor([1, -1]) / depth
    # This is `grid_sample` with border padding, which MPS lacks, as it does the gradient, in older torch.
    side = maps.shape[-1]
    where = (((where + 1) * side - 1) / 2).clamp(0, side - 1)
    corner = where.floor().clamp(max=side - 2)
    column, row = corner.long().unbind(-1)
    across, down = (where - corner)[..., None].unbind(-2)
    image = torch.arange(len(maps), device=maps.device).view(-1, 1, 1)
    first = (image * side + row) * side + column
    cells = maps.movedim(1, -1).flatten(0, 2)

    def cell(offset: int) -> Tensor:
        return cells.index_select(0, first.flatten() + offset).view(*first.shape, -1)

    upper = cell(0).lerp(cell(1), across)
    lower = cell(side).lerp(cell(side + 1), across)
    return upper.lerp(lower, down)


def shares(density: Tensor, depths: Tensor) -> Tensor:
    """Each sample's part in its ray's colour. The last is opaque, and stands for all that lies beyond."""
    clear = torch.exp(-(density[..., :-1] * depths.diff()).cumsum(-1))
    reaching = torch.cat([torch.ones_like(clear[..., :1]), clear], -1)
    return reaching - torch.cat([clear, torch.zeros_like(clear[..., :1])], -1)


class Mlp(nn.Module):
    """Residual blocks on a point's position code and direction. The first few also get image features."""

    def __init__(self, channels: int, width: int, blocks: int, conditioned: int) -> None:
        super().__init__()
        self.first = nn.Linear(6 * FREQUENCIES + 6, width)
        self.last = nn.Linear(width, 4)
        # Interpolation is linear, so these can act on the map, which has fewer cells than there are points.
        self.conditions = nn.ModuleList(nn.Conv2d(channels, width, 1) for _ in range(conditioned))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
            for _ in range(blocks)
        )
        for block in self.blocks:
            nn.init.zeros_(block[-1].weight)

    def forward(self, maps: Tensor, spreads: Tensor, beams: Tensor, depths: Tensor) -> tuple[Tensor, Tensor]:
        """Each ray's (B, R, 3) colour, and the (B, R, S) shares of its samples."""
        origins, directions = beams[:, :, None].unbind(3)
        points = origins + directions * depths[..., None]
        centred = points - points.new_tensor([0, 0, 1])
        angles = (centred[..., None] * 1.5 * 2 ** torch.arange(FREQUENCIES, device=maps.device)).flatten(3)
        state = self.first(torch.cat([centred, angles.sin(), angles.cos(), directions.expand_as(points)], 3))
        for n, block in enumerate(self.blocks):
            if n < len(self.conditions):
                state = state + features_at(self.conditions[n](maps), points, spreads)
            state = state + block(state)
        output = self.last(state.relu())
        parts = shares(10 * softplus(output[..., 3] - 2), depths)
        # A wider sigmoid reaches black and white before it saturates.
        return (parts[..., None] * (1.1 * output[..., :3].sigmoid() - 0.05)).sum(2), parts


class Field(nn.Module):
    """`coarse` even samples on each ray; then, for a second network, `fine` more where those met matter."""

    def __init__(
        self, channels: int, width: int, blocks: int, conditioned: int, coarse: int, fine: int
    ) -> None:
        super().__init__()
        self.coarse = coarse
        self.fine = fine
        self.register_buffer("reach", torch.ones(()))  # how far scenes extend from what the camera looks at
        self.mlps = nn.ModuleList(Mlp(channels, width, blocks, conditioned) for _ in range(2 if fine else 1))

    def forward(
        self, maps: Tensor, spreads: Tensor, beams: Tensor, rng: np.random.Generator | None = None
    ) -> list[Tensor]:
        """Each network's colours for (B, R, 2, 3) rays, the best last. `rng` jitters the samples."""

        def strata(count: int) -> Tensor:
            shape = (*beams.shape[:2], count)
            within = np.full(shape, 0.5) if rng is None else rng.random(shape)
            return beams.new_tensor((np.arange(count) + within) / count)

        near = (1 - self.reach).clamp(min=NEAR)
        far = (1 + self.reach).clamp(max=FAR)
        depths = near + (far - near) * strata(self.coarse)
        colours, parts = self.mlps[0](maps, spreads, beams, depths)
        if not self.fine:
            return [colours]
        bins = torch.searchsorted(parts.detach().cumsum(2), strata(self.fine)).clamp(max=self.coarse - 1)
        extra = near + (far - near) * (bins + strata(self.fine)) / self.coarse
        all_depths = torch.cat([depths, extra], 2).sort(2).values
        finer, _ = self.mlps[1](maps, spreads, beams, all_depths)
        return [colours, finer]
