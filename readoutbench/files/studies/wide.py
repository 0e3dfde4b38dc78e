"""Tables with a column for each person or for each stimulus, rewritten with a row for each answer."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import pandas as pd

from readoutbench.errors import UserError
from readoutbench.files.cells import Cell
from readoutbench.files.studies.filters import filters
from readoutbench.files.studies.roles import Roles
from readoutbench.files.tables import Columns, titled
from readoutbench.files.unused import option

# Our names for what describes a stimulus. No person is called so.
OF_STIMULI = "file,label,split,group,scenario,object,axis,cutoff_frame,contact_frame,simulated_fps"
ROUNDING = 0.051  # of a mean that is given to one decimal


def _refuse_other_columns(roles: Roles, people: list[str]) -> None:
    """A column of remarks, or of means, would count as a person."""
    texts = pd.DataFrame({title: roles.table.cells[title] for title in people}).astype(str)
    numbers = texts.apply(lambda cells: pd.to_numeric(cells.str.replace(",", "."), errors="coerce"))
    is_mean = numbers.sub(numbers.mean(axis=1), axis=0).abs().lt(ROUNDING).all()
    words = {title: set(texts[title].str.casefold()) - {""} for title in people}
    users = Counter(word for own in words.values() for word in own)
    for title in people:
        if is_mean[title] and is_mean.sum() == 1:
            finding = "is the mean of the others"
        elif numbers[title].isna().all() and all(users[word] == 1 for word in words[title]):
            finding = "has no answer in common with the others"
        else:
            continue
        dismissal = option("ignore", ",".join([*roles.declared("ignore"), title]))
        raise UserError(
            f"{roles.table.path}: the column {title!r} {finding}, so it is no person's. Dismiss it, and any "
            f"like it, with {roles.request.flag} {dismissal}."
        )


def lengthened(roles: Roles) -> Columns:
    """The table with `participant`, the stimulus's columns, and each cell as `response` or `rt`."""
    table = roles.table
    request = roles.request
    of_people = request.options["wide"] == "people"
    describing = [role for kinds in request.shown for role in kinds] if of_people else []
    describing += [role for role in request.optional if role in ("participant", "object", "axis")]
    kept = [title for role in describing for title in roles.named(role)]
    kept += [title for one in filters(request.options) for title in titled(one.column, table.cells)]
    kept += roles.declared("ignore") + roles.declared("label")
    if of_people:
        kept += titled(OF_STIMULI, table.cells)
        kept += [title for title in table.cells if title.casefold().startswith("ideal.")]
    spread = [title for title in table.filled() if title not in kept]
    if of_people and len(spread) > 2:
        _refuse_other_columns(roles, spread)

    places = [(row, title) for title in spread for row, cell in enumerate(table.cells[title]) if cell != ""]
    cells: dict[str, list[Cell]] = {title: [table.cells[title][row] for row, _ in places] for title in kept}
    cells["participant" if of_people else "stimulus"] = [title for _, title in places]
    cells["rt" if request.timed else "response"] = [table.cells[title][row] for row, title in places]
    return replace(table, numbers=[table.numbers[row] for row, _ in places], cells=cells)
