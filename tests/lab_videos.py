"""A lab's folder of contact videos, and a model in a file, for whole runs that take little time."""

from pathlib import Path

from readoutbench.files.videos import write_video
from tests.sliding import sliding

MODEL = """
import numpy as np

class Columns:
    needs = "images"
    gain = 1.0

    def encode(self, batch):
        print("model ran")
        return np.stack(batch.inputs).mean(1).reshape(len(batch.inputs), 4, -1) * self.gain

def build():
    return Columns()
"""


def make_lab(folder):
    """Returns the keywords of a run on it."""
    folder = Path(folder)
    dataset = sliding(14, 0, 8, n_frames=46)
    (folder / "lab").mkdir()
    table = dataset.table.assign(
        file=dataset.table["id"] + ".mp4", contact_frame=dataset.table["contact_frame"].astype("Int64")
    )
    for row in table.itertuples():
        frames = dataset.source(row.id).frames(range(46))
        frames[:, :4] = 8 * row.Index
        write_video(folder / "lab" / row.file, frames, 100)
    table[["file", "split", "label", "contact_frame"]].to_csv(folder / "lab" / "videos.csv", index=False)
    (folder / "model.py").write_text(MODEL)
    return {
        "rep": f"{folder}/model.py:build",
        "task": "contact",
        "data": str(folder / "lab"),
        "readout": "linear",
    }


def arguments(keywords):
    return [word for name, value in keywords.items() for word in (f"--{name}", str(value))]
