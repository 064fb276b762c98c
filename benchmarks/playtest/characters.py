"""The characters whom the models play in the benchmark's turns."""

from pathlib import Path

import yaml

from rolecast.schemas.records import Character


def read_characters(name: str) -> list[Character]:
    """Return the characters of one set of turns."""
    rows = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text("utf-8"))[name]
    return [Character(**{"character_id": row["name"], "language": "en"} | row) for row in rows]
