"""A BibTeX entry as a line that a reader can follow up."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import quote

from readoutbench.analysis.wording import listed

FIELD = re.compile(r"[,\s](\w+)\s*=\s*")
MOST_AUTHORS = 3


@dataclass(frozen=True)
class Citation:
    text: str  # such as "Ganis and Kievit (2015). A New Set of Shapes. Journal of Open Psychology Data."
    address: str  # of its DOI, if it has one


def citation(entry: str) -> Citation:
    fields = _fields(entry)
    year = f"({fields['year']})" if "year" in fields else ""
    who = f"{_surnames(fields.get('author', ''))} {year}".strip()
    parts = [who, fields.get("title"), fields.get("journal") or fields.get("booktitle")]
    text = " ".join(f"{part.rstrip('.')}." for part in parts if part)
    address = f"https://doi.org/{quote(fields['doi'])}" if "doi" in fields else ""
    return Citation(text or entry, address)


def _fields(entry: str) -> dict[str, str]:
    """By name, as plain text."""
    fields = {}
    found = FIELD.search(entry)
    while found:
        end = _value_end(entry, found.end())
        value = entry[found.end() : end].strip().strip('"')
        without_accents = re.sub(r"\\[\"'`^~=.]", "", value)
        fields[found[1].lower()] = " ".join(re.sub(r"[{}\\]", "", without_accents).split())
        found = FIELD.search(entry, end)
    return fields


def _value_end(entry: str, start: int) -> int:
    """A value ends at the first comma or closing brace outside its own braces and quotation marks."""
    depth = 0
    quoted = False
    for place in range(start, len(entry)):
        character = entry[place]
        if depth == 0 and not quoted and character in ",}":
            return place
        if character == '"' and depth == 0:
            quoted = not quoted
        depth += {"{": 1, "}": -1}.get(character, 0)
    return len(entry)


def _surnames(authors: str) -> str:
    names = [name for name in authors.split(" and ") if name]
    surnames = [name.partition(",")[0] if "," in name else name.split()[-1] for name in names]
    if len(names) > MOST_AUTHORS or "others" in names:
        return f"{surnames[0]} et al."
    return listed(surnames)
