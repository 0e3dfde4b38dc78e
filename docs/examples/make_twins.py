"""Write two folders of made-up videos, in which a ball rolls to the right or to the left."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from readoutbench.files.videos import write_video

SIDE = 64
FRAMES = 8
PAIRS = 40
random = np.random.default_rng(0)


def draw_ball(x, y):
    picture = Image.new("RGB", (SIDE, SIDE), "gainsboro")
    ImageDraw.Draw(picture).ellipse([x - 7, y - 7, x + 7, y + 7], "blue")
    return np.asarray(picture)


def write_pairs(name, shared_frame):
    """The two balls of a pair roll opposite ways, and are in the same place in one frame."""
    folder = Path(name)
    folder.mkdir(exist_ok=True)
    steps = np.arange(FRAMES) - shared_frame
    rows = []
    for pair in range(PAIRS):
        x = random.uniform(28, 36)
        y = 12 + pair
        speed = random.uniform(2, 3)
        for label, velocity in (("yes", speed), ("no", -speed)):
            file = f"ball{len(rows):02}.mp4"
            write_video(folder / file, np.stack([draw_ball(x + velocity * step, y) for step in steps]), 30)
            rows.append({"file": file, "label": label, "group": pair})
    pd.DataFrame(rows).to_csv(folder / "stimuli.csv", index=False)


if __name__ == "__main__":
    write_pairs("rolls", shared_frame=0)
    write_pairs("twins", shared_frame=FRAMES - 1)
