"""A fixed sample of how a character speaks, for prompts that have no question to retrieve by."""

from ..text import first_sentences
from .interface import Role

_COUNT, _TOKENS, _TELLING_LENGTH = 4, 50, 40


def typical_lines(role: Role) -> list[str]:
    own = [line for line in role.script if line.speaker == role.character.name]
    own.sort(key=lambda line: (len(line.text) < _TELLING_LENGTH, role.draw("line", line.line_id)))
    return [first_sentences(line.text, _TOKENS) for line in own[:_COUNT]]
