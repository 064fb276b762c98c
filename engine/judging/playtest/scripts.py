"""The scripts of the built-in players, which are the `playtest_players` template."""

import re

from ....schemas.errors import BadInput

_HEADING = re.compile(r"\[(\w+)\]")


def parse_scripts(text: str) -> dict[str, list[str]]:
    """Return each player's lines. A heading in brackets names a player, and a line is a turn."""
    scripts: dict[str, list[str]] = {}
    lines: list[str] | None = None
    for line in filter(None, map(str.strip, text.splitlines())):
        if heading := _HEADING.fullmatch(line):
            lines = scripts.setdefault(heading[1], [])
        elif lines is None:
            raise BadInput("the template 'playtest_players' must open with a name, as in [curious]")
        else:
            lines.append(line)
    return scripts
