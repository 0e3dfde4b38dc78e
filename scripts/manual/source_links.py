"""A hook for MkDocs. The built manual holds no code, so a link out of docs/ becomes a path."""

import re

LINK_OUT = re.compile(r"\[([^\]]*)\]\(\.\./([^)]*)\)")


def on_page_markdown(markdown: str, **_: object) -> str:
    return LINK_OUT.sub(r"\1 (`\2`)", markdown)
