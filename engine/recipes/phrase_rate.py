"""Naming a character's phrases to a small teacher only about as often as the character says them.

A small model takes a phrase in its prompt for an order. It would open every reply with it, and so
would the student. The character's real lines, which every prompt has, still show the manner.
"""

from dataclasses import replace

from ..cast.catchphrases import holds_phrase, without_sentences
from ..models.teacher import Teacher
from .interface import Role

_LEAST_SHARE = 0.15
_QUOTATION_MARKS = frozenset('"“')


class PhraseRate:
    """Decides which of a character's samples have prompts that name their phrases."""

    def __init__(self, role: Role, teacher: Teacher) -> None:
        self._role = role
        self._share = _share_with_a_phrase(role) if teacher.model.is_small else 1

    def includes(self, sample: str) -> bool:
        """Return whether the prompt of the sample with this name is one of them."""
        return self._share == 1 or self._role.draw("phrases", sample) < self._share


def without_phrases(role: Role) -> Role:
    """Return the role without its catchphrases, and without the habits that quote its words."""
    habits = without_sentences(role.character.habits or "", _has_quotation)
    return replace(role, character=replace(role.character, catchphrases=(), habits=habits))


def _share_with_a_phrase(role: Role) -> float:
    speeches, phrases = role.train_speeches, role.character.catchphrases
    if not speeches:
        return 1
    with_one = sum(any(holds_phrase(line.text, phrase) for phrase in phrases) for line in speeches)
    return max(_LEAST_SHARE, with_one / len(speeches))


def _has_quotation(text: str) -> bool:
    return not _QUOTATION_MARKS.isdisjoint(text)
