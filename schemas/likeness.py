"""The job file's `judge.likeness`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from .section import Section


class Likeness(Section):
    """How near each candidate comes to the held-out real lines. It needs no judge."""

    cues: int = Field(default=1000, ge=0)
    """The most real lines that each candidate replies in place of, over the whole cast. The largest
    parts get 10 each, and what is left is spread evenly. 0 turns likeness off.
    """
    per_character: int = Field(default=100, gt=0)
    """The most for one character."""


def _expand_switch(value: Any) -> Any:
    if value is False:
        return {"cues": 0}
    return {} if value is True or value is None else value


LikenessOrSwitch = Annotated[
    Likeness, BeforeValidator(_expand_switch, json_schema_input_type=Likeness | bool | None)
]
