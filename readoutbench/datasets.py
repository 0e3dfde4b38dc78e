"""Datasets, their stimuli, and the items that are cut from them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

from readoutbench.cache import digest
from readoutbench.errors import UserError, some

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from readoutbench.scene import Scene

SPLITS = ("train", "validation", "test")
SNIPPET_SECONDS = 0.15
MOST_FRAMES = 1024  # that a model may ask for, of one item


class Source(Protocol):
    """Lazy access to one stimulus. Cheap to make, and safe to call from several threads."""

    @property
    def digest(self) -> str:
        """Changes whenever the content does, and does not depend on where a file lies."""

    def frames(self, indices: Sequence[int], size: int | None = None) -> np.ndarray:
        """(T, H, W, 3) uint8 RGB. `size` is the side a model will use: a hint for renderers only."""

    def scene(self, indices: Sequence[int]) -> Scene:
        """The scene at those frames. Called only where the dataset `has_scene`."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table of stimuli and lazy access to each one.

    The table has one row a stimulus, with `id` (unique text), `split` (`train`, `validation` or, by default,
    `test`) and `group` (the independent unit; by default, the id). Videos also have `n_frames` and `fps`
    (frames for each second of simulated time). A task adds the columns it needs.
    """

    name: str  # shown in results: never an absolute path
    version: str
    table: pd.DataFrame
    source: Callable[[str], Source]
    has_scene: bool = False
    ranked: bool = True  # False for tiny sizes and incomplete copies
    # What else makes scores on it comparable, such as size, renderer and cueing.
    conditions: Mapping[str, str | bool] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # Further tables that its task reads: participants' answers (`responses`), pairs.
    extras: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    # Stimuli for models that learn without labels, where those are not this dataset's `train` rows.
    unlabelled: Callable[[], Dataset] | None = None

    # The dataset on whose training and validation stimuli the search runs, where that is not this one.
    search: Callable[[], Dataset] | None = None
    searched_on: str = ""  # `NAME-vVERSION` of another dataset, whose shipped search this one shares
    facts: tuple[str, ...] = ()  # columns that a result keeps for each test stimulus
    citations: tuple[str, ...] = ()  # BibTeX entries
    generated: bool = False  # whether the stimuli are made here, and so are free to show
    description: str = ""  # a sentence or two on the stimuli and the people; by default, its provider's
    # Where one object moves: its x and y in pixels (..., 2) in frames (..., H, W, 3), or NaN if it is gone.
    # A model that imagines frames is then told how far its object is from the true one.
    locate: Callable[[np.ndarray], np.ndarray] | None = None

    def __post_init__(self) -> None:
        self.require("id", *self.facts)
        table = self.table.assign(
            split=self.table.get("split", "test"), group=self.table.get("group", self.table["id"])
        )
        splits = table.groupby("group")["split"].transform("nunique")
        for wrong, fault in (
            (table["id"].map(lambda name: not isinstance(name, str)), "the id is not text; convert it"),
            (table["id"].duplicated(), "the id stands twice; give each stimulus its own"),
            (~table["split"].isin(SPLITS), f"the split must be one of {', '.join(SPLITS)}"),
            (table["group"].isna(), "the group is missing; fill it in"),
            (splits > 1, "one group lies in two splits; keep each group in one"),
        ):
            self.refuse(wrong, fault)
        object.__setattr__(self, "table", table.sort_values("id", ignore_index=True))
        object.__setattr__(self, "version", str(self.version))

    def __repr__(self) -> str:
        return f"<Dataset {self.name} of {len(self.table):,} stimuli at {id(self):#x}>"

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if column not in self.table]:
            raise UserError(f"The dataset {self.name} lacks the columns {some(missing)}; add them.")

    def refuse(self, wrong: pd.Series, fault: str) -> None:
        """Raise an error that names the stimuli for which `wrong` is true, if there are any."""
        if wrong.any():
            raise UserError(f"The dataset {self.name}, at {some(self.table.loc[wrong, 'id'])}: {fault}.")

    def ids(self, split: str) -> list[str]:
        return list(self.table.loc[self.table["split"] == split, "id"])

    def describe(self) -> str:
        """Words that differ wherever two datasets' items or splits might."""
        conditions = "".join(f", {key}={value}" for key, value in sorted(self.conditions.items()))
        return f"version {self.version}{conditions}"

    def for_training(self) -> Dataset:
        """The dataset whose `train` rows a model may learn from, and whose `validation` rows check it."""
        return self.unlabelled() if self.unlabelled else self


@dataclass(frozen=True)
class Item:
    """What a representation encodes in one piece: an image, a snippet or an opening. It has no label."""

    id: str
    stimulus: str
    source: Source
    split: str
    frames: tuple[int, ...] = (0,)
    times: tuple[float, ...] = (0.0,)  # simulated seconds from the item's first frame
    rollout: float = 0.0  # seconds past the last frame that a dynamics model is asked to imagine
    group: str = ""  # the stimulus's, where it is known
    cut_at: int | None = None  # the frame at which the item starts, where a model is not shown that one

    @property
    def start(self) -> int:
        return self.frames[0] if self.cut_at is None else self.cut_at

    def held_still(self) -> Item:
        """The same item with its last frame in place of every frame. Its times are unchanged."""
        return replace(self, frames=(max(self.frames),) * len(self.frames), cut_at=self.start)


def snippet_start(number: int, fps: float, seconds: float = SNIPPET_SECONDS) -> int:
    """The frame at which a video's snippet starts, and the one before it ends."""
    return round(round(number * max(1, seconds * fps), 6))


def snippet_count(n_frames: int, fps: float, seconds: float = SNIPPET_SECONDS) -> int:
    """How many snippets cover a video. The last may run past its end."""
    count = max(1, math.ceil((n_frames - 1.5) / max(1, seconds * fps)))
    return count + (snippet_start(count, fps, seconds) < n_frames - 1)


def frame_count(given: object, name: str) -> int | None:
    """A number of frames, from Python or from an option. None stays None."""
    if given is None:
        return None
    if not str(given).isdecimal() or not 1 <= int(str(given)) <= MOST_FRAMES:
        raise UserError(f"{name} is {given!r}; give one whole number of frames, from 1 to {MOST_FRAMES}.")
    return int(str(given))


def _evenly(last: int, count: int) -> list[int]:
    """So many numbers from 0 to `last`, evenly spread. One alone is the last."""
    return [round(last * n / (count - 1)) for n in range(count)] if count > 1 else [last]


@dataclass(frozen=True)
class Sampling:
    """Which of an item's frames a model asks for. One that asks for nothing gets the task's usual number."""

    frames: int | None = None  # so many, where the item has them
    fewest: int = 1  # a shorter clip is filled up to this with repeated frames
    step: float | None = None  # seconds between frames

    def choose(
        self, first: int, last: int, seconds: float, n_frames: int, usual: int = 2
    ) -> tuple[tuple[int, ...], tuple[float, ...]]:
        """Distinct frames from `first` to `last`, which are `seconds` apart, and their true times.

        The last is always among them. A frame past the end of the video's `n_frames` is its last, held.
        """
        span = last - first
        if not span:
            return (last,), (0.0,)
        fps = span / seconds
        if self.frames:
            count = self.frames
        elif self.step:
            count = 1 + max(1, round(seconds / self.step))
        else:
            count = usual
        count = min(max(count, self.fewest), span + 1)
        if self.frames and self.step:
            # It gets both where the item is long enough, and so sees only the end of a longer one.
            span = min(span, max(count - 1, round((count - 1) * self.step * fps)))
        offsets = _evenly(span, count)
        frames = tuple(min(last - span + offset, n_frames - 1) for offset in offsets)
        return frames, tuple(round((offset - offsets[0]) / fps, 6) for offset in offsets)

    def length(self, item: Item) -> int:
        """How many frames the model's clip of this item has."""
        count = max(self.fewest, len(item.frames))
        return min(count, self.frames or count)

    def filled(self, item: Item) -> Item:
        """The item with as many frames as the model takes: its own, evenly repeated or thinned."""
        count = self.length(item)
        if count == len(item.frames):
            return item
        places = _evenly(len(item.frames) - 1, count)
        frames = tuple(item.frames[place] for place in places)
        times = tuple(item.times[place] for place in places)
        return replace(item, frames=frames, times=times, cut_at=item.start)


def items_digest(items: Sequence[Item]) -> str:
    """A key for what the items show, in whatever order they come."""
    sources = {item.stimulus: item.source for item in items}
    contents = {name: source.digest for name, source in sources.items()}
    return digest(
        sorted((i.id, i.stimulus, contents[i.stimulus], i.frames, i.times, i.rollout) for i in items)
    )


def tables_digest(dataset: Dataset) -> str:
    """A key for a dataset's table and its further ones, whose index may carry meaning too."""
    extras = {
        name: [table_digest(table), table_digest(table.index.to_frame())]
        for name, table in dataset.extras.items()
    }
    return digest(table_digest(dataset.table), extras)


def table_digest(table: pd.DataFrame) -> str:
    """A key for a table whose cells are numbers, text or arrays."""

    def text(cell: object) -> str:
        return cell.tobytes().hex() if hasattr(cell, "tobytes") else repr(cell)

    return digest({name: list(map(text, column.tolist())) for name, column in table.items()})
