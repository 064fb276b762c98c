"""The evaluations under the job file's `judge`, each of which runs only if it is named."""

from typing import Literal

from pydantic import Field

from .models import ModelSpec
from .section import JobPath, Section


class Interviews(Section):
    """Character-LLM: interviews that the LLM judge rates from 1 to 7 on five dimensions."""

    file: JobPath | None = None
    """JSON Lines (`question` or `topic`, optional `character`) in place of the built-in ones."""
    questions: int = Field(default=20, ge=0)
    """Most single questions for each character."""
    conversations: int = Field(default=10, ge=0)
    """Most topics for each character, on each of which an LLM interviews them."""
    rounds: int = Field(default=5, ge=2, le=20)
    """Questions in a conversation."""
    interviewer: ModelSpec | None = None
    """Left out, it is the LLM judge."""


class Personality(Section):
    """RolePersonality: do answers to held-out items show the personality that you labelled?"""

    labels: dict[str, dict[str, dict[str, Literal["high", "low"]]]] = {}
    """By Name or Work/Name, scale and dimension. Left out, those of `recipes.personality`."""
    items: JobPath | None = None
    """A file of items. Left out, that of `recipes.personality`, or else the built-in ones."""
    questions: int = Field(default=8, gt=0)
    """Most items asked alone for each labelled dimension."""
    turns: int = Field(default=5, ge=0, le=20)
    """Most items in the conversation that tests a dimension's consistency. Under 2: none."""


class Motivation(Section):
    """Multiple-choice questions on why the character acted as they did."""

    file: JobPath | None = None
    """JSON Lines: `character`, `question`, `options`, `answer` and optionally `scenario`."""
    questions: int = Field(default=20, gt=0)
    """Without a `file`: most held-out scenes a character, on each of which the teacher asks one."""
