"""The characters whom the models play in the benchmark's turns."""

from pathlib import Path

import yaml

from rolecast.schemas.records import Character


def read_characters() -> dict[str, list[Character]]:
    """Return the characters by group."""
    groups = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text("utf-8"))
    return {
        group: [Character(character_id=row["name"], language="en", **row) for row in rows]
        for group, rows in groups.items()
    }
