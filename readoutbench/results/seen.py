"""What a model saw of each item."""

# ruff: noqa: RUF012 (pydantic copies each default)
from __future__ import annotations

from readoutbench.results.scores import Record


class Seen(Record):
    """The frames that a model was given or, for a model of scenes, the moments."""

    frames: int  # of one item; the most, where items differ
    seconds_apart: float | None = None  # in the median item; None for single frames
    size: int | None = None  # the side, in pixels; None where each stimulus came at its own size
    imagined_seconds: float = 0.0  # how far past the last frame the model was asked to imagine, and did
    still: bool = False  # whether every frame was the last one: as a control, or because items are pictures
    short_items: int = 0  # those with fewer distinct frames than the model takes
    fewest_frames: int = 1  # distinct ones, in any item
    usual_frames: list[int] = []  # the numbers of those shown of most test stimuli, over all their items
    other_frames: dict[str, list[int]] = {}  # by id, for the test stimuli of which others were shown

    def frames_of(self, stimulus: str) -> list[int]:
        """The numbers of a test stimulus's frames that the model was shown."""
        return self.other_frames.get(stimulus, self.usual_frames)

    def phrase(self) -> str:
        """Such as "2 frames, 0.15 s apart, at 224 px"."""
        if self.frames == 1:
            words = ["1 frame"]
        elif self.still:
            words = [f"the last frame {self.frames} times"]
        else:
            words = [f"{self.frames} frames"]
        if self.seconds_apart:
            words.append(f"{self.seconds_apart:.2g} s apart")
        if self.size:
            words.append(f"at {self.size} px")
        if self.imagined_seconds:
            words.append(f"and {self.imagined_seconds:g} s imagined")
        return ", ".join(words)

    def note(self) -> str:
        """The warning for a result that has `short_items`."""
        return (
            f"{self.short_items:,} items have fewer distinct frames than the model takes, "
            f"as few as {self.fewest_frames}. Where it needs more, frames are repeated."
        )
