"""Draw the pictures that open the manual's task pages, into docs/pictures. All are of generated stimuli."""

import runpy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from readoutbench import Dataset, Settings
from readoutbench.files.images import pad_square
from readoutbench.registry import find_task
from readoutbench.registry.data import find_dataset

PICTURES = Path(__file__).parents[2] / "docs/pictures"
SIDE = 224
GAP = 6
CAPTION = 34


def load(task: str, data: str) -> Dataset:
    return find_dataset(find_task(task), Settings(data=data, size="tiny"))


def captioned(pixels: np.ndarray, caption: str) -> np.ndarray:
    canvas = Image.new("RGB", (SIDE + GAP, SIDE + CAPTION), "white")
    canvas.paste(Image.fromarray(pad_square(pixels)).resize((SIDE, SIDE)))
    ImageDraw.Draw(canvas).text((0, SIDE + 4), caption, "black", font_size=19)
    return np.asarray(canvas)


def panel(dataset: Dataset, stimulus: str, frame: int, caption: str) -> np.ndarray:
    [pixels] = dataset.source(stimulus).frames([frame], SIDE)
    return captioned(pixels, caption)


def save(name: str, rows: Sequence[Sequence[np.ndarray]]) -> None:
    sheet = np.vstack([np.hstack(row) for row in rows])
    Image.fromarray(sheet).save(PICTURES / f"{name}.webp", quality=85)


def examples(dataset: Dataset, query: str) -> list[dict]:
    """The first test stimulus whose answer is yes, and the first whose answer is no."""
    table = dataset.table.query(f"split == 'test' and {query}")
    return table.drop_duplicates("label").sort_values("label", ascending=False).to_dict("records")


def strip(dataset: Dataset, video: dict, frames: Sequence[int], answer: str) -> list[np.ndarray]:
    captions = [f"{frame / video['fps']:.2f} s" for frame in frames]
    captions[-1] += f": {answer}"
    return [panel(dataset, video["id"], *one) for one in zip(frames, captions, strict=True)]


def draw_videos(name: str, dataset: Dataset, query: str, frames: Sequence[int], answers: list[str]) -> None:
    videos = zip(examples(dataset, query), answers, strict=True)
    save(name, [strip(dataset, video, frames, answer) for video, answer in videos])


def draw_towers() -> None:
    dataset = load("stability", "towers")
    towers = dataset.table.query("split == 'test'").groupby("label").tail(2).to_dict("records")
    save(
        "stability", [[panel(dataset, one["id"], 0, "Falls" if one["label"] else "Stands") for one in towers]]
    )


def draw_polycubes() -> None:
    dataset = load("sameness", "polycubes")
    captions = {"left": "An object", "right": "The same, turned 60°", "mirror": "Its mirror image, turned"}
    views = [panel(dataset, f"test-01-horizontal-060-{side}", 0, words) for side, words in captions.items()]
    save("sameness", [views])


def draw_studies() -> None:
    studies = runpy.run_path(str(PICTURES.with_name("examples") / "make_studies.py"))
    pictures = {
        "A tower that stands": studies["draw_tower"](1, "green"),
        "A tower that falls": studies["draw_tower"](6, "red"),
        "A throw: frame 0": studies["draw_throw"](10, 1.9, 0),
        "Frame 11": studies["draw_throw"](10, 1.9, 11),
    }
    save("question", [[captioned(np.asarray(picture), words) for words, picture in pictures.items()]])


if __name__ == "__main__":
    close_calls = load("contact", "close-calls")
    draw_videos("contact", close_calls, "scenario == 'drop'", [0, 8, 15], ["touches", "does not touch"])
    simulated = load("contact-prediction", "simulated")
    draw_videos("prediction", simulated, "scenario == 'roll'", [0, 45, 100, 150], ["yes", "no"])
    draw_towers()
    draw_polycubes()
    draw_studies()
