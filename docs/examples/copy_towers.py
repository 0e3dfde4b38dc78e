"""Lay out a published study as you would your own: pictures, their labels, and people's answers.

The photographs are by Lerer, Gross and Fergus (2016), and the answers were collected by Schulze Buschoff,
Akata, Bethge and Schulz (2025). We know of no licence for the photographs, so do not pass them on.
"""

import shutil
from pathlib import Path

import pandas as pd

import readoutbench

source = readoutbench.fetch_data("lerer-towers")
rated = pd.read_csv(source / "LERER_RESULTS_NEW.csv").query("Experiment == 3")
files = [f"img_frame1_{number}.png" for number in rated["Image"]]

folder = Path("photos")
folder.mkdir(exist_ok=True)
for file in files:
    shutil.copyfile(source / "images" / file, folder / file)
labels = rated["GT"].astype(int).map({1: "yes", 0: "no"})
pd.DataFrame({"file": files, "label": labels}).to_csv(folder / "stimuli.csv", index=False)

said_yes = pd.read_csv(source / "tower_human_data.csv", index_col=0).set_axis(files).eq(1)
responses = said_yes.stack().map({True: "yes", False: "no"})
responses.rename_axis(["stimulus", "participant"]).rename("response").to_csv("answers.csv")
