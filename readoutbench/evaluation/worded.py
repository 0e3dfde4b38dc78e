"""Answers in words, such as a vision-language model's."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from readoutbench.errors import UserError, some
from readoutbench.files.tables import read_table
from readoutbench.targets import Amount, Choice, Target

ANSWERED = "answered"
REFUSED = "refused"
BLANK = "blank"

YES_OR_NO = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
DECORATION = re.compile(r"""[*`"“”]|^\W*(final )?answer\W*:""")
END_OF_OPENING = re.compile(r"[.,;:!](?:\s|$)|\s[-\u2013\u2014(]|\n")
# The whole of an answer's opening, or words that start it.
REFUSAL = re.compile(
    r"(refused|refusal|n/?a|unknown|unsure|uncertain|not sure|no idea|no answer|sorry|i('m| am) sorry)$"
    r"|i (can't|cannot|can not|don't know|do not know|won't|refuse)\b"
    r"|(i'm|i am) (unable|not able|not sure|unsure)\b"
    r"|(unable to|cannot|can't) (tell|say|answer|determine)\b"
)


def _plain(text: str) -> str:
    without_marks = DECORATION.sub("", text.casefold().replace("\u2019", "'"))
    return without_marks.strip()


def _opening(text: str) -> str:
    """Up to the first punctuation: "yes" of "Yes, it falls", and "no idea" of "No idea."."""
    return END_OF_OPENING.split(text, maxsplit=1)[0].strip()


def _is_refusal(text: str) -> bool:
    """Unless it goes on to guess, as in "I can't be sure, but yes"."""
    return bool(REFUSAL.match(_opening(text))) and not re.search(
        r"\b(but|however|yes)\b", _without_apology(text)
    )


def _without_apology(text: str) -> str:
    return re.sub(r"sorry,? but", "", text)


def _vocabulary(target: Target, own_words: Mapping[str, Any]) -> dict[str, Any]:
    usual = {option: option for option in target.options} if isinstance(target, Choice) else YES_OR_NO
    return {_plain(word): meaning for word, meaning in {**usual, **own_words}.items()}


def _read_classes(texts: pd.Series, vocabulary: Mapping[str, Any]) -> pd.Series:
    """The label that each text is, or opens with. None for any other."""

    def label(text: str) -> Any:
        return vocabulary.get(text, vocabulary.get(_opening(text)))

    return texts.map(label)


def read_worded(path: Path, target: Target, own_words: Mapping[str, Any]) -> pd.DataFrame:
    """`stimulus`, `answer` as a label, and `reply`: whether it was answered, refused or left blank.

    `own_words` are the task's further words for its labels.
    """
    kind = "number" if isinstance(target, Amount) else "text"
    rows = read_table(path, {"stimulus": "text"}, {"answer": kind})
    if "answer" not in rows:
        raise UserError(f"{path}: every answer is blank; fill in the column 'answer'.")
    reply = pd.Series(BLANK, rows.index).mask(rows["answer"].notna(), ANSWERED)
    if isinstance(target, Amount):
        return rows.assign(reply=reply)

    texts = rows["answer"].dropna().map(_plain)
    vocabulary = _vocabulary(target, own_words)
    labels = _read_classes(texts, vocabulary)
    others = texts[labels.isna()]
    refused = others.map(_is_refusal).astype(bool)
    if not refused.all():
        unread = rows.loc[refused.index[~refused], "answer"]
        examples = some((repr(text[:60]) for text in unread.unique()), 3)
        raise UserError(
            f"{path}, rows {some(unread.index)}: the answer is not clear ({examples}). Start each with one "
            f"of {some(vocabulary, 12)} and a comma or full stop, or write 'refused'."
        )
    reply[others.index] = REFUSED
    return rows.assign(answer=labels.astype(object), reply=reply)
