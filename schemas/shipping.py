"""Where `submit` puts a job's files on a cluster."""

import re
from pathlib import Path

MIRROR = "rolecast-submitted"
"""A folder of the upload. Under it, each file has the full path that it has for the submitter."""

_BEFORE = re.compile(rf"/[^\s'\"]*/{MIRROR}(?=/)")


def as_submitted(text: str) -> str:
    """A path or message, with each uploaded file named as on the machine that it came from."""
    return _BEFORE.sub("", text)


def on_this_node(path: Path) -> Path:
    """An uploaded file's path as another node gave it, in this node's own copy of the upload."""
    if MIRROR not in path.parts or not Path(MIRROR).is_dir():
        return path
    return Path(*path.parts[path.parts.index(MIRROR) :]).absolute()
