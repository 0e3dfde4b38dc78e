"""Write our figures into docs/papers.md, from the board's results. `make board` runs this."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from readoutbench import Result, compare, load_result
from readoutbench.registry import find_task
from readoutbench.results import Estimate

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/papers.md"
RESULTS = ROOT / "leaderboard/results"
TABLE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
ABSENT = "Not on the board"
# A result with any other setting is a variant, or a control that the papers do not have.
PLAIN_SETTINGS = {"data", "curve", "precision"}
CONTACT_READOUTS = {
    "Searched": ("search", {}),
    "Linear": ("linear", {}),
    "The paper's": ("paper", {}),
    "Searched, no PCA": ("search", {"pca": False}),
}

Rows = list[Sequence[str]]


class Board:
    """Results of the tasks' present versions."""

    def __init__(self, results: Iterable[Result]) -> None:
        self.results = [one for one in results if one.task_version == find_task(one.task).version]

    def models(self, task: str, data: str, readout: str, **settings: object) -> dict[str, Result]:
        found = {}
        for one in self.results:
            changed = {name: value for name, value in one.run.settings.items() if name not in PLAIN_SETTINGS}
            if (one.task, one.data, one.readout.name, changed) == (task, data, readout, settings):
                found[one.rep] = one
        return dict(sorted(found.items()))


def beside(figure: str, published: float, ours: Estimate | None) -> list[str]:
    if ours is None:
        return [figure, f"{published:g}", ABSENT, ""]
    if ours.low is not None and ours.low <= published <= ours.high:
        verdict = "Yes: within our interval"
    else:
        verdict = "No: ours is higher" if ours.value > published else "No: ours is lower"
    return [figure, f"{published:g}", str(ours), verdict]


def point_cloud(board: Board) -> Rows:
    rows: Rows = [["Accuracy on the point cloud", "Paper", "Ours", "The same figure?"]]
    for figure, readout, published in (("Searched readout", "search", 0.9483), ("Linear", "linear", 0.82)):
        result = board.models("contact", "simulated", readout).get("pointcloud")
        rows.append(beside(figure, published, result.metrics["accuracy"] if result else None))
    return rows


def models(board: Board) -> Rows:
    columns = [board.models("contact", "simulated", name, **how) for name, how in CONTACT_READOUTS.values()]
    rows: Rows = [["`--rep`", *CONTACT_READOUTS]]
    for rep in columns[0]:
        scores = [str(column[rep].metrics["accuracy"]) if rep in column else "" for column in columns]
        rows.append([f"`{rep}`", *scores])
    if columns[0]:
        baselines = next(iter(columns[0].values())).baselines
        rows.append(["The baseline `pixel_gap`", str(baselines["pixel_gap"]["accuracy"]), "", "", ""])
    return rows


def towers(board: Board) -> Rows:
    linear = board.models("stability", "lerer-towers", "linear")
    rows: Rows = [["`--rep`", "`human_r`: searched minus linear"]]
    for rep, searched in board.models("stability", "lerer-towers", "search").items():
        if rep in linear:
            rows.append([f"`{rep}`", compare(searched, linear[rep], metric="human_r").summary])
    return rows


def sameness(board: Board) -> Rows:
    rows: Rows = [["Figure", "Paper", "Ours", "The same figure?"]]
    result = board.models("sameness", "polycubes", "paper").get("autoencoder")
    if result is None:
        return rows
    details = result.details
    reconstruction = Estimate(value=result.origin["held_out"]["r2"]["value"])
    same = details["same_object_distance"]["value"]
    different = details["different_object_distance"]["value"]
    return [
        *rows,
        beside("R² of the reconstructions", 0.98, reconstruction),
        beside("Distance between views of one object, over two", 0.25, Estimate(value=same / different)),
        beside("Distance against angle, r", 0.52, result.metrics["distance_angle_r"]),
        beside("Response time against distance, r", 0.83, Estimate(**details["rt_distance_r"])),
    ]


TABLES = {table.__name__: table for table in (point_cloud, models, towers, sameness)}


def as_markdown(rows: Rows) -> str:
    header, *body = rows
    if not body:
        return f"{ABSENT}.\n"
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])


def filled(page: str, board: Board) -> str:
    return TABLE.sub(lambda found: f"{found[1]}\n{as_markdown(TABLES[found[2]](board))}\n{found[3]}", page)


def stored_board() -> Board:
    return Board(map(load_result, sorted(RESULTS.glob("*.json"))))


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8"), stored_board()), encoding="utf-8")
