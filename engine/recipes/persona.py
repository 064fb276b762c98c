"""The system prompt that a student is trained with, and used with afterwards."""

from ...schemas.records import Character
from ..templates import Prompts


def student_prompt(character: Character, prompts: Prompts) -> str:
    return prompts.text("student", character.language, character=character)
