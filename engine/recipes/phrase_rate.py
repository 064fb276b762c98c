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


def share_with_phrases(role: Role, teacher: Teacher) -> float:
    """Return the share of samples whose prompts are to name the character's phrases."""
    if not teacher.model.is_small:
        return 1
    name, phrases = role.character.name, role.character.catchphrases
    speeches = [line.text for line in role.train_lines if line.speaker == name]
    if not speeches:
        return 1
    with_one = sum(any(holds_phrase(speech, phrase) for phrase in phrases) for speech in speeches)
    return max(_LEAST_SHARE, with_one / len(speeches))


def without_phrases(role: Role) -> Role:
    """Return the role without its catchphrases, and without the habits that quote its words."""
    habits = without_sentences(role.character.habits or "", _has_quotation)
    return replace(role, character=replace(role.character, catchphrases=(), habits=habits))


def _has_quotation(text: str) -> bool:
    return not _QUOTATION_MARKS.isdisjoint(text)
