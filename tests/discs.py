"""A lab's folder that costs nothing: pictures of one disc, whose side, colour and size can be asked about."""

import numpy as np
import pandas as pd
from PIL import Image

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}


def write_discs(folder, count=45):
    """Write the pictures, and return a table of `file`, `is_left`, `colour` and `radius`."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    table = pd.DataFrame({"file": [f"disc{n:03}.png" for n in range(count)]})
    table["is_left"] = np.arange(count) % 2 == 0
    table["colour"] = np.resize(list(COLOURS), count)
    table["radius"] = random.uniform(3, 8, count).round(2)
    rows, columns = np.indices((32, 32))
    for disc in table.itertuples():
        picture = random.integers(0, 20, (32, 32, 3), np.uint8)
        picture[np.hypot(rows - 16, columns - (9 if disc.is_left else 23)) < disc.radius] = COLOURS[
            disc.colour
        ]
        Image.fromarray(picture).save(folder / disc.file)
    return table


def ask(folder, table, label, *further):
    """List the pictures in `stimuli.csv`, with one column as their label."""
    table[["file", *further]].assign(label=table[label]).to_csv(folder / "stimuli.csv", index=False)
    return folder
