"""A trial's scene, from its meshes or else from depth and segmentation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from readoutbench.scene import Body, Camera, Mesh, Scene
from readoutbench_benchmarks.contact.datasets.physion.trials import Trial

# Exchanging y and z turns Unity's left-handed, y-up world into a right-handed, z-up one.
SWAP = [0, 2, 1]
NO_FACES = np.zeros((0, 3), np.int32)
# These lie inside the shortest opening, so that a shape says nothing about how the trial ends.
DEPTH_FRAMES = (0, 7, 14)
MAX_POINTS = 4096
BOX_AXES = (("left", "right"), ("bottom", "top"), ("back", "front"))
BOX_TOLERANCE = 0.1


def read_scene(trial: Trial, frames: Sequence[int], from_depth: bool) -> Scene:
    positions, rotations = _poses(trial, frames)
    shapes = _seen_surfaces(trial) if from_depth else _meshes(trial)
    box = _boxes(trial)
    bodies = []
    for row, (vertices, faces) in enumerate(shapes):
        particles = f"particles/{trial.object_ids[row]}"
        if trial.has(particles):
            # A scene's bodies are rigid: cloth takes its last shape, and moves with its centroid.
            clouds = [trial.at(frame, particles)[:, :3] for frame in frames]
            positions[:, row] = [cloud.mean(axis=0) for cloud in clouds]
            rotations[:, row] = np.eye(3)
            vertices = clouds[-1] - positions[-1, row]
            faces = NO_FACES
        elif not len(vertices):
            vertices = np.zeros((1, 3)) if box is None else box[row].reshape(-1, 3)
            faces = NO_FACES
        elif not from_depth and box is not None:
            vertices = _fitted(vertices, box[row])
        # The exchange is a reflection, so it also reverses each triangle's winding.
        mesh = Mesh(vertices[:, SWAP].astype(np.float32), faces[:, SWAP].astype(np.int32))
        bodies.append(Body(mesh, trial.cue.get(row, trial.colours[row]), trial.roles.get(row, "other")))
    return Scene(tuple(bodies), positions[..., SWAP], rotations[..., SWAP, :][..., SWAP], _camera(trial))


def _poses(trial: Trial, frames: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """(T, N, 3) positions and (T, N, 3, 3) rotations."""
    positions = np.array([trial.at(frame, "objects/positions") for frame in frames], float)
    quaternions = np.concatenate([trial.at(frame, "objects/rotations") for frame in frames])
    return positions, Rotation.from_quat(quaternions).as_matrix().reshape(*positions.shape, 3)


def _meshes(trial: Trial) -> list[tuple[np.ndarray, np.ndarray]]:
    scales = trial.read("static/scale")
    shapes = []
    for row in range(len(trial.object_ids)):
        if trial.find(f"static/mesh/vertices_{row}") is None:
            shapes.append((np.zeros((0, 3)), NO_FACES))
            continue
        vertices = trial.read(f"static/mesh/vertices_{row}").reshape(-1, 3)
        shapes.append((vertices * scales[row], trial.read(f"static/mesh/faces_{row}").reshape(-1, 3)))
    return shapes


def _boxes(trial: Trial) -> np.ndarray | None:
    """(N, 3 axes, 2 ends, 3): the centres of each bounding box's faces, in its body's frame."""
    if not trial.has("objects/left"):
        return None
    (positions,), (rotations,) = _poses(trial, [0])
    ends = np.array([[trial.at(0, f"objects/{end}") for end in axis] for axis in BOX_AXES])
    return np.einsum("nji,aenj->naei", rotations, ends - positions)


def _fitted(vertices: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Stretch a mesh to its bounding box where they disagree: some trials store wrong scales."""
    spans = box[:, 1] - box[:, 0]
    sides = np.abs(np.diag(spans))
    low = vertices.min(axis=0)
    high = vertices.max(axis=0)
    turns_with_body = np.allclose(np.abs(spans), np.diag(sides), atol=0.01 * sides.max())
    agrees = np.allclose(high - low, sides, rtol=BOX_TOLERANCE, atol=0.01)
    if agrees or not turns_with_body or not (sides.all() and (high - low).all()):
        return vertices
    return (vertices - (low + high) / 2) * sides / (high - low) + box.mean(axis=(0, 1))


def _optics(trial: Trial, frame: int) -> tuple[np.ndarray, np.ndarray]:
    """The camera-to-world matrix, and the focal length in half image widths and heights."""
    view = trial.at(frame, "camera_matrices/camera_matrix").reshape(4, 4)
    projection = trial.at(frame, "camera_matrices/projection_matrix").reshape(4, 4)
    return np.linalg.inv(view.astype(float)), np.diag(projection)[:2].astype(float)


def _camera(trial: Trial) -> Camera:
    to_world, focal = _optics(trial, 0)
    _, up, backward, position = to_world[SWAP].T
    fov = float(np.degrees(2 * np.arctan(1 / focal[1])))
    return Camera(tuple(position.tolist()), tuple((position - backward).tolist()), tuple(up.tolist()), fov)


def _world_points(trial: Trial, frame: int) -> np.ndarray:
    """(H, W, 3): where each pixel's centre meets a surface."""
    depth = trial.at(frame, "images/_depth").astype(float)
    if depth.ndim == 3:  # v1 packs the 99.9 m between its clipping planes into three bytes
        depth = depth @ [1, 2**-8, 2**-16] * 99.9 / 256
    to_world, focal = _optics(trial, frame)
    centres = np.indices(depth.shape) + 0.5
    down, across = 2 * centres / np.reshape(depth.shape, (2, 1, 1)) - 1  # from -1 to 1
    rays = np.stack([across / focal[0], -down / focal[1], -np.ones_like(depth)], axis=-1)
    return (rays * depth[..., None]) @ to_world[:3, :3].T + to_world[:3, 3]


def _seen_surfaces(trial: Trial) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each object's visible points, in its own frame."""
    frames = [frame for frame in DEPTH_FRAMES if trial.find(f"frames/{frame:04d}") is not None]
    rows = range(len(trial.object_ids))
    seen: list[list[np.ndarray]] = [[] for _ in rows]
    for frame, positions, rotations in zip(frames, *_poses(trial, frames), strict=True):
        world = _world_points(trial, frame)
        for row, mask in enumerate(trial.masks(frame, rows)):
            seen[row].append((world[mask] - positions[row]) @ rotations[row])
    clouds = [np.concatenate(parts) for parts in seen]
    return [(cloud[:: len(cloud) // MAX_POINTS + 1], NO_FACES) for cloud in clouds]
