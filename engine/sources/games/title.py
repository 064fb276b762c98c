"""Finding a game's title where its scripts define none."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..chapters import chapter_number

_OPENING_HEADING = re.compile(r"\s*(?:#|//)+ *([^\n]+)")
_SEPARATOR = re.compile(r": | [-–—|]+ |：")
_KIND_OF_DOCUMENT = re.compile(r"\b(?:bible|lore\w*|world ?(?:info|building))\b", re.IGNORECASE)
_HEAD_BYTES = 400


def title_in_headings(paths: Iterable[Path]) -> str | None:
    """Return the title in a first line such as `# TITLE: world bible` or `# TITLE - chapter 1`."""
    for path in paths:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).decode("utf-8-sig", errors="replace")
        heading = _OPENING_HEADING.match(head)
        title, *rest = _SEPARATOR.split(heading[1].strip(), maxsplit=1) if heading else [""]
        if rest and _names_a_part(rest[0]) and not _names_a_part(title) and "\ufffd" not in title:
            return title.strip()
    return None


def _names_a_part(text: str) -> bool:
    return chapter_number(text) is not None or bool(_KIND_OF_DOCUMENT.search(text))
