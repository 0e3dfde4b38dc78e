"""What a participant can answer: yes or no, one of several options, or a point on a scale."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from readoutbench.errors import UserError
from readoutbench.files.spreadsheets import as_text
from readoutbench.targets import Target

SCALE = (1, 7)
ENDS = ("least", "most")
MOST_POINTS = 11
HAND_KEYS = ("f", "j")
DIGIT_KEYS = tuple("123456789")


@dataclass(frozen=True)
class Option:
    value: str  # as the participant's file has it
    label: str  # as its button shows it


@dataclass(frozen=True)
class Responses:
    options: tuple[Option, ...]
    keys: tuple[str, ...]  # from left to right; none if there are too few to go round
    shuffled: bool  # for each person, so that a liking for one side favours no answer
    ends: tuple[str, ...] = ()  # the words under a scale


def option(name: str) -> Option:
    return Option(value=str(as_text(name)), label=name)


def _choice(names: Sequence[str]) -> Responses:
    keys = HAND_KEYS if len(names) <= len(HAND_KEYS) else DIGIT_KEYS
    used = keys[: len(names)] if len(names) <= len(keys) else ()
    return Responses(tuple(map(option, names)), used, shuffled=True)


def _rating(scale: Sequence[int], ends: Sequence[str]) -> Responses:
    is_pair = len(scale) == 2 and all(isinstance(point, int) for point in scale)
    if not is_pair or not 0 < scale[1] - scale[0] < MOST_POINTS:
        raise UserError(
            f"scale is {scale!r}; give its lowest and highest whole number, with 2 to {MOST_POINTS} points "
            "in all, such as --scale 1 7."
        )
    if isinstance(ends, str) or len(ends) != 2:
        raise UserError(f"ends is {ends!r}; give the words for the low end and for the high end.")
    points = tuple(str(point) for point in range(scale[0], scale[1] + 1))
    keys = points if all(len(point) == 1 for point in points) else ()
    options = tuple(Option(value=point, label=point) for point in points)
    return Responses(options, keys, shuffled=False, ends=tuple(ends))


def responses_for(target: Target, scale: Sequence[int] | None, ends: Sequence[str] | None) -> Responses:
    """An amount is rated. Ratings are only correlated, so the scale need not be in the label's unit."""
    if not target.classes:
        return _rating(scale or SCALE, ends or ENDS)
    if scale or ends:
        raise UserError(
            "--scale and --ends are for rating an amount, and these labels are classes. Leave them out or, "
            "if the labels are amounts, give --data-option target=amount."
        )
    return _choice(target.class_names)
