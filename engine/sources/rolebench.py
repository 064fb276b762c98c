"""Reading RoleBench's profile files, each of which holds one role's dialogues."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ..text.encoding import UnreadableContent, decode
from ..text.json_lines import read_json_values
from ..text.words import words
from .cells import cell_text
from .script import Script

_PROFILE_NAME = re.compile(r"profiles-(?:eng|zh)-(?P<role>.+)\.jsonl")


def is_profile(path: Path) -> bool:
    """Tell by its name whether a file is a RoleBench profile."""
    return bool(_PROFILE_NAME.fullmatch(path.name))


def is_side_file(path: Path) -> bool:
    """Tell whether a file is the metadata that RoleBench keeps beside its profiles."""
    if path.name not in ("desc.json", "scripts.json"):
        return False
    return any(is_profile(sibling) for sibling in path.parent.iterdir())


def as_profile(script: Script, path: Path) -> Script:
    """Make the file's role its only character, since the others' parts in it are fragments."""
    role = _PROFILE_NAME.sub(r"\g<role>", path.name)
    lines = [
        line._replace(speaker=None) if str(line.speaker).lower() == "narrator" else line
        for line in script.lines
    ]
    speech_counts = Counter(line.speaker for line in lines if line.speaker)
    role_names = {name for name in speech_counts if words(name) == words(role)}
    if not role_names:
        role_names = {name for name, _ in speech_counts.most_common(1)}
    return replace(
        script,
        lines=lines,
        title=role,
        full_names=dict.fromkeys(role_names, role),
        descriptions={role: _read_description(path.with_name("desc.json"), role)},
        extras=frozenset(speech_counts.keys() - role_names),
    )


def _read_description(path: Path, role: str) -> str:
    if not path.is_file():
        return ""
    try:
        text, _ = decode(path.read_bytes())
        objects = [value for _, value in read_json_values(text) if isinstance(value, dict)]
    except UnreadableContent as error:
        raise UnreadableContent(f"{path.name} beside it: {error}") from None
    return cell_text(objects[0].get(role)) if objects else ""
