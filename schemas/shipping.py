"""Where `submit` puts a job's files on a cluster."""

import re

MIRROR = "rolecast-submitted"
"""A folder of the upload. Under it, each file has the full path that it has for the submitter."""

_BEFORE = re.compile(rf"/[^\s'\"]*/{MIRROR}(?=/)")


def as_submitted(text: str) -> str:
    """A path or message, with each uploaded file named as on the machine that it came from."""
    return _BEFORE.sub("", text)
