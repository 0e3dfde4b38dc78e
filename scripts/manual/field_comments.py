"""For the manual's API reference: the comment beside a field, or just above it, becomes its docstring."""

import griffe


def comment_on(lines: list[str], first: int, last: int) -> str:
    """`first` and `last` are the field's line numbers, counted from 1."""
    above = []
    for line in reversed(lines[: first - 1]):
        if not line.lstrip().startswith("# "):
            break
        above.insert(0, line.lstrip().removeprefix("# "))
    beside = lines[last - 1].partition("  # ")[2]
    return " ".join([*above, beside]).strip()


class Comments(griffe.Extension):
    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: object) -> None:
        comment = comment_on(attr.module.lines, attr.lineno, attr.endlineno)
        if comment and not attr.docstring:
            attr.docstring = griffe.Docstring(comment, parent=attr)
