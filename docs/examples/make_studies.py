"""Write the made-up studies of "Your own question" into the working folder. Nobody saw or rated them."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from readoutbench.files.videos import write_video

SIDE = 64
random = np.random.default_rng(0)


def draw_tower(lean, colour):
    picture = Image.new("RGB", (SIDE, SIDE), tuple(random.integers(215, 235, 3)))
    foot = random.uniform(26, 38)
    for level in range(4):
        middle = foot + level * lean
        ImageDraw.Draw(picture).rectangle([middle - 7, 48 - 13 * level, middle + 7, 60 - 13 * level], colour)
    return picture


def write_folder(name, pictures, labels):
    """Returns the pictures' file names."""
    folder = Path(name)
    folder.mkdir(exist_ok=True)
    files = [f"tower{number:03}.png" for number in range(len(pictures))]
    for file, picture in zip(files, pictures, strict=True):
        picture.save(folder / file)
    pd.DataFrame({"file": files, "label": labels}).to_csv(folder / "stimuli.csv", index=False)
    return files


def write_towers():
    """150 pictures, three things to ask about them, and a recording of 200 simulated neurons."""
    lean = random.uniform(0, 7, 150)
    colours = np.resize(["red", "green", "blue"], 150)
    ratings = (0.5 + lean + random.normal(size=150)).round().clip(1, 7).astype(int)
    pictures = list(map(draw_tower, lean, colours))
    files = write_folder("mytowers", pictures, np.where(lean > 3.5, "yes", "no"))
    write_folder("ratings", pictures, ratings)
    write_folder("colours", pictures, colours)

    rates = random.poisson(np.exp(1.5 + np.outer(lean - 3.5, random.normal(0, 0.04, 200))))
    neurons = [f"neuron{number}" for number in range(200)]
    pd.DataFrame(rates, pd.Index(files, name="file"), neurons).to_csv("neurons.csv")
    np.save("neurons.npy", rates)
    Path("ids.txt").write_text("\n".join(files), encoding="utf-8")


def draw_throw(start, speed, frame):
    picture = Image.new("RGB", (SIDE, SIDE), "white")
    pen = ImageDraw.Draw(picture)
    pen.rectangle([42, 54, 62, 63], "brown")
    x = start + speed * frame
    y = 8 + frame**2 / 9
    pen.ellipse([x - 5, y - 5, x + 5, y + 5], "blue")
    return np.asarray(picture)


def write_throws():
    """60 videos of a ball, which reaches the height of the cup in frame 20."""
    folder = Path("throws")
    folder.mkdir(exist_ok=True)
    table = pd.DataFrame({"file": [f"throw{number:02}.mp4" for number in range(60)], "cutoff_frame": 12})
    starts = random.uniform(5, 15, 60)
    speeds = random.uniform(0.8, 2.4, 60)
    for file, start, speed in zip(table["file"], starts, speeds, strict=True):
        write_video(folder / file, np.stack([draw_throw(start, speed, frame) for frame in range(21)]), 30)
    table["label"] = np.where(starts + 20 * speeds > 42, "yes", "no")
    table["ideal.start"] = starts.round(2)
    table["ideal.speed"] = speeds.round(2)
    table.to_csv(folder / "stimuli.csv", index=False)


if __name__ == "__main__":
    write_towers()
    write_throws()
