"""Made-up experiments for the tests: nobody gave these response times."""

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw


def hook(length, angle, mirror=False, background=0):
    picture = Image.new("L", (48, 48), background)
    ImageDraw.Draw(picture).line([(20, 24 - length), (20, 30), (32, 30)], fill=200 - background // 2, width=5)
    picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirror else picture
    return picture.rotate(angle, fillcolor=background)


def write_lab(folder, background=0):
    """5 objects x 4 angles x same or mirror, for 4 participants. Returns the table that is saved."""
    (folder / "img").mkdir(parents=True)
    rng = np.random.default_rng(0)
    rows = []
    for number in range(5):
        for angle in (0, 22.5, 45, 90):
            for same in (True, False):
                name = f"img/{number}_{angle}{'' if same else 'm'}.png"
                hook(6 + 3 * number, angle, not same, background).save(folder / name)
                pair = {"left": f"img/{number}_0.png", "right": name, "angle": angle, "same": same}
                for person in "abcd":
                    time = round(900 + 8 * angle + 60 * number + rng.normal(0, 60))
                    rows.append(pair | {"object": f"o{number}", "participant": person, "rt_ms": time})
    table = pd.DataFrame(rows).assign(correct=True)
    table["trial"] = table.groupby("participant")["angle"].transform(lambda a: rng.permutation(len(a)) + 1)
    table.loc[::7, ["correct", "rt_ms"]] = False, 9999
    table.to_csv(folder / "pairs.csv", index=False)
    return table


def made_up(rng, shapes=12):
    """Timed pairs. Beyond angle and position, the sides correlate at 0.4, half of it through the shape."""
    group = np.repeat(np.arange(shapes), 8)
    angle = np.tile([0.0, 50, 100, 150], 2 * shapes)
    of_shape, of_pair = (
        rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], n) for n in (shapes, 8 * shapes)
    )
    noise = of_shape[group] + of_pair
    trial = rng.permutation(len(group))
    return pd.DataFrame(
        {
            "id": np.arange(len(group)).astype(str),
            "split": "test",
            "scenario": "all",
            "group": group.astype(str),
            "angle": angle,
            "label": np.arange(len(group)) % 8 < 4,
            "trial": trial,
            "prediction": noise[:, 0] + angle / 40,
            "distance": rng.random(len(group)) + angle / 100,
            "human": noise[:, 1] + np.sqrt(angle) / 3 - trial / 50,
        }
    )
