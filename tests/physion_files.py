"""Small stand-ins written to Physion's documented layouts. Nothing here comes from the product.

The world is Unity's (left-handed, y up), and images are ray-cast from boxes.
"""

import io
import json
from itertools import product

import av
import h5py
import numpy as np
from PIL import Image

SIDE = 48
FRAMES = 48
CONTACT = 24
CONFIGS = {"dominoes": "pilot_dominoes_2mid_tdwroom_2", "collide": "pilot_it2_collision_yeet_box"}
# Rows are a bystander, the zone and the target, so that a row is neither an id nor a role.
IDS = (3, 1, 2)
ZONE = 1
TARGET = 2
SCALES = np.array([[0.5, 0.9, 0.4], [1.1, 0.1, 0.8], [0.7, 0.5, 0.3]])
COLOURS = np.array([[0.9, 0.1, 0.1], [0.2, 0.7, 0.7], [0.3, 0.2, 0.8]])
SEGMENTS = np.array([[10, 200, 30], [10, 30, 200], [90, 90, 1]], np.uint8)
CORNERS = np.array(list(product((-0.5, 0.5), (0, 1), (-0.5, 0.5))))  # the pivot is the base
QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
FACES = np.array([triangle for a, b, c, d in QUADS for triangle in ((a, b, c), (a, c, d))], np.int32)
FACE_CENTRES = {
    "left": (-0.5, 0.5, 0),
    "right": (0.5, 0.5, 0),
    "bottom": (0, 0, 0),
    "top": (0, 1, 0),
    "back": (0, 0.5, -0.5),
    "front": (0, 0.5, 0.5),
}
EYE = np.array([0.8, 2.0, -2.6])
FOCAL = 1.9209819
AHEAD = -EYE / np.linalg.norm(EYE)
RIGHT = np.cross([0, 1, 0], AHEAD) / np.linalg.norm(np.cross([0, 1, 0], AHEAD))
UP = np.cross(AHEAD, RIGHT)


def rotate(quaternion, vectors):
    axis = quaternion[:3]
    w = quaternion[3]
    return vectors + 2 * np.cross(axis, np.cross(axis, vectors) + w * vectors)


def poses(frame, touches):
    """Positions and x, y, z, w quaternions. The target slides and tilts, to the zone or short of it."""
    progress = min(frame / CONTACT, 1)
    target = [-1.0 + progress * (1.5 if touches else 0.3), 0.1, -0.4]
    axis = np.array([0.3, 0.9, 0.3]) / np.sqrt(0.99)
    angle = 0.3 + 0.6 * progress
    tilt = [*(axis * np.sin(angle / 2)), np.cos(angle / 2)]
    return np.array([[-0.3, 0, 1.0], [0.7, 0, -0.3], target]), np.array([[0, 0, 0, 1], [0, 0, 0, 1], tilt])


def picture(positions, quaternions, side=SIDE):
    """Colour, segmentation and depth along the optical axis."""
    ticks = (np.arange(side) + 0.5) / side * 2 - 1
    rays = AHEAD + (ticks[None, :, None] * RIGHT - ticks[:, None, None] * UP) / FOCAL
    depth = np.full((side, side), 50.0)
    colour = np.full((side, side, 3), 0.4)
    ids = np.zeros((side, side, 3))
    for row, (position, quaternion) in enumerate(zip(positions, quaternions, strict=True)):
        back = quaternion * [-1, -1, -1, 1]
        start = rotate(back, EYE - position) / SCALES[row]
        step = rotate(back, rays) / SCALES[row]
        ends = np.stack([(CORNERS[0] - start) / step, (CORNERS[-1] - start) / step])
        enter = ends.min(0).max(-1)
        hit = (enter < ends.max(0).min(-1)) & (enter < depth)
        shade = np.array([0.7, 1.0, 0.85])[ends.min(0).argmax(-1)]
        depth[hit], ids[hit], colour[hit] = enter[hit], SEGMENTS[row], shade[hit, None] * COLOURS[row]
    return (colour * 255).astype(np.uint8), ids.astype(np.uint8), depth


def _png(image):
    stream = io.BytesIO()
    Image.fromarray(image).save(stream, "PNG")
    return np.frombuffer(stream.getvalue(), np.uint8)


def write_trial(path, touches, release="v1", meshes=True, depth=True, frames=FRAMES):
    camera = "_cam0" if release == "v1.5" else ""
    view = np.eye(4)
    view[:3] = np.c_[[RIGHT, UP, -AHEAD], -np.array([RIGHT, UP, -AHEAD]) @ EYE]
    projection = [[FOCAL, 0, 0, 0], [0, FOCAL, 0, 0], [0, 0, -1.002, -0.2002], [0, 0, -1, 0]]
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        static = {"object_ids": IDS, "target_id": 2, "zone_id": 1, "stimulus_name": "train_readout_0034"}
        static |= {"color": COLOURS, "scale": SCALES.astype("f4"), "object_segmentation_colors": SEGMENTS}
        for row in range(3 if meshes else 0):
            static |= {f"mesh/vertices_{row}": CORNERS.astype("f4"), f"mesh/faces_{row}": FACES}
        for name, value in static.items():
            file[f"static/{name}"] = value
        for frame in range(frames):
            group = file.create_group(f"frames/{frame:04d}")
            group["labels/target_contacting_zone"] = touches and CONTACT <= frame < CONTACT + 12
            positions, quaternions = poses(frame, touches)
            if frame <= CONTACT:
                colour, ids, metres = picture(positions, quaternions)
                images = {"images/_img": _png(colour), "images/_id": _png(ids)}
                steps = np.rint(metres / 99.9 * 2**24).astype(int)
                packed = np.stack([steps >> 16, steps >> 8 & 255, steps & 255], -1).astype(np.uint8)
                images |= {"images/_depth": metres.astype("f4") if camera else packed} if depth else {}
            values = images | {
                "objects/positions": positions.astype("f4"),
                "objects/rotations": quaternions.astype("f4"),
                "camera_matrices/camera_matrix": view.ravel().astype("f4"),
                "camera_matrices/projection_matrix": np.ravel(projection).astype("f4"),
            }
            for name, centre in FACE_CENTRES.items() if frame == 0 else ():
                values[f"objects/{name}"] = positions + list(map(rotate, quaternions, SCALES * centre))
            for name, value in values.items():
                group[name + camera] = value
    return path


def write_mp4(path, touches=True, frames=FRAMES, fps=30, seed=0):
    """A red square that does or does not reach a yellow one, under a bar whose shade counts frames."""
    path.parent.mkdir(parents=True, exist_ok=True)
    top = 8 + seed % 12
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, {"crf": "10", "preset": "ultrafast", "g": "12"})
        stream.width = stream.height = 32
        stream.thread_count = 1
        for frame in range(frames):
            image = np.full((32, 32, 3), 60 + seed % 50, np.uint8)
            left = round(min(frame / CONTACT, 1) * (18 if touches else 6))
            image[top : top + 6, 24:30] = (255, 255, 0)
            image[top : top + 6, left : left + 6] = (255, 0, 0)
            image[:4] = 4 * frame % 256
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
    return path


def names(count):
    return [f"{config}_{number:04d}" for config in CONFIGS.values() for number in range(count)]


def label(name, split):
    """As in Physion, a name recurs in both splits without meaning the same trial."""
    return (int(name[-4:]) + (split == "train")) % 2 == 0


def write_v1_videos(folder, train=6, test=4):
    for name in names(test):
        scenario = "Dominoes" if "dominoes" in name else "Collide"
        twin = f"{name[:-5]}-redyellow{name[-5:]}_img.mp4"
        write_mp4(
            folder / "Physion" / scenario / "mp4s-redyellow" / twin, label(name, "test"), seed=int(name[-2:])
        )
        write_mp4(folder / "Physion" / scenario / "mp4s" / f"{name}_img.mp4", frames=2)
    for number, name in enumerate(names(train)):
        place = folder / "PhysionTrainMP4s"
        write_mp4(place / "Any_readout_MP4s" / f"{name}_img.mp4", label(name, "train"), seed=number)
    write_mp4(place / "Any_training_MP4s" / f"{names(1)[0]}_img.mp4", frames=3)
    for path, split, count, mark in (
        ("Physion/labels.csv", "test", test, "_img"),
        ("readout_labels.csv", "train", train, ""),
    ):
        rows = "".join(f"{name}{mark},{label(name, split)}\n" for name in names(count))
        (folder / path).write_text(",ground truth outcome\n" + rows)
    return folder


def write_v15_videos(folder, train=10, test=6):
    for split, count in (("train", train), ("test", test)):
        place = folder / "physion_mp4s" / split
        labels = {}
        for number, name in enumerate(names(count)):
            touches = label(name, split)
            write_mp4(place / f"{name}.mp4", touches, 60, 100, seed=number + len(split))
            labels[name] = {"label": touches, "contact_frame_label": CONTACT if touches else 30}
        (place / "all_video_labels.json").write_text(json.dumps(labels))
    return folder
