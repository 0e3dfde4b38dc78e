"""Lay out a published study as you would your own: pictures, their labels, and people's answers.

The photographs are by Lerer, Gross and Fergus (2016), and the answers were collected by Schulze Buschoff,
Akata, Bethge and Schulz (2025). We know of no licence for the photographs, so do not pass them on.
"""

import shutil
from pathlib import Path

import readoutbench
from readoutbench_benchmarks.stability.datasets.lerer import read_tables

WORDS = {True: "yes", False: "no"}
FILE = "tower{}.png"

source = readoutbench.fetch_data("lerer-towers")
towers, answers = read_tables()

folder = Path("photos")
folder.mkdir(exist_ok=True)
for number in towers["id"]:
    shutil.copyfile(source / f"images/img_frame1_{number}.png", folder / FILE.format(number))

towers["file"] = towers["id"].map(FILE.format)
towers["label"] = towers["label"].map(WORDS)
towers[["file", "label", "split", "group"]].to_csv(folder / "stimuli.csv", index=False)

answers["stimulus"] = answers["stimulus"].map(FILE.format)
answers["response"] = answers["response"].map(WORDS)
answers[["participant", "stimulus", "response"]].to_csv("answers.csv", index=False)
