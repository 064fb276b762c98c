"""The filter for replies into which the teacher has pasted a line of the source."""

import re

from ...schemas.records import Rejection
from ..text.normalize import normalize
from ..text.words import join_padded
from .draft import Draft
from .work_index import WorkIndex

_MAX_DETAIL_CHARS = 120
_ASKS_FOR_WORDS = re.compile(
    r"\b(?:quote|recite|exact words|your words)\b"
    r"|\bwhat (?:did|does) (?:[\w.]+ ){1,3}(?:say|tell|reply|answer|ask|write)\b"
    r"|原话|背诵|引用|[说问写答]了?些?什么|怎么(?:说|回答)的"
)


def pasted_line(draft: Draft, work: WorkIndex) -> Rejection | None:
    """Reject a reply that recites a long run of any speaker's words, or a whole line.

    A catchphrase passes, and so do the question's own words and a quotation that it asks for.
    """
    if not work.recitations.find(draft.reply):
        return None
    if _ASKS_FOR_WORDS.search(normalize(draft.question).text):
        return None
    for part in _without_catchphrases(draft):
        recitation = work.recitations.find(part)
        if recitation and not _is_asked_about(recitation.line, draft, work):
            return Rejection("pasted_line", recitation.line[:_MAX_DETAIL_CHARS])
    return None


def _without_catchphrases(draft: Draft) -> list[str]:
    """Return the stretches of the reply's words that lie between its catchphrases."""
    text = join_padded(normalize(draft.reply).words)
    phrases = [normalize(phrase).words for phrase in draft.character.catchphrases]
    for phrase in sorted(filter(None, phrases), key=len, reverse=True):
        text = text.replace(join_padded(phrase), " | ")
    return text.split("|")


def _is_asked_about(line: str, draft: Draft, work: WorkIndex) -> bool:
    quoted = work.recitations.find(draft.question)
    return quoted is not None and quoted.line == line
