"""What a column of labels asks: yes or no, one of several, or an amount."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from readoutbench.errors import UserError, some, unknown
from readoutbench.files.cells import FLAGS, MISSING, Cell, is_missing, parse
from readoutbench.files.listings import FLAG

# The kind of column that each target's labels are read as.
KINDS = {"yes-no": "flag", "choice": "category", "amount": "number"}
NO_LABEL = MISSING - {"none"}


def _is_number(cell: Cell) -> bool:
    try:
        parse(cell, "number", ".")  # the mark only settles between two readings
    except ValueError:
        return False
    return True


def _is_whole(cell: Cell) -> bool:
    _, _, fraction = str(cell).replace(",", ".").partition(".")
    return not fraction.strip("0")


def declared_target(options: Mapping[str, str]) -> str | None:
    """The name of the target that the user's options give."""
    if "target" in options and options["target"] not in KINDS:
        raise unknown("target", options["target"], KINDS)
    return options.get("target")


def plain_target(owner: Path | str, labels: Sequence[Cell]) -> str:
    """The name of the only target that the labels can be. Where they could be two, the user must say."""
    distinct = [cell for cell in dict.fromkeys(labels) if cell != ""]
    present = [cell for cell in distinct if not is_missing(cell, "number")]
    numbers = [cell for cell in present if _is_number(cell)]
    flags = [cell for cell in present if str(cell).lower() in FLAGS]
    if len(flags) == len(distinct):
        return "yes-no"
    words = {str(cell).lower() for cell in flags}
    if words >= {"yes", "no"} or words >= {"true", "false"}:
        others = [cell for cell in distinct if str(cell).lower() not in FLAGS]
        raise UserError(
            f"{owner} has the labels yes and no, and also {some(map(repr, others))}. Mend those or, if they "
            f"are options too, give {FLAG} target=choice."
        )
    blanks = [cell for cell in distinct if str(cell).lower() in NO_LABEL]
    if blanks and not numbers:
        raise UserError(
            f"{owner} has the label {blanks[0]!r}, which may stand for none. Remove those rows or, if it is "
            f"an option, give {FLAG} target=choice."
        )
    if not numbers:
        return "choice"
    # Classes have several stimuli each, and nobody numbers them in fractions.
    could_be_classes = all(map(_is_whole, numbers)) and len(numbers) <= len(labels) / 2
    # A few words among amounts are slips, which reading them as numbers will name.
    if len(numbers) > len(present) / 2 and not could_be_classes:
        return "amount"
    raise UserError(
        f"{owner} has labels such as {some(sorted(distinct, key=_is_number), 7)}, which could be classes or "
        f"amounts. Say which with {FLAG} target=choice or {FLAG} target=amount."
    )
