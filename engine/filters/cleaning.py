"""Cleaning a reply before it is filtered.

Faults of form are removed and not rejected, because the reply is paid for and may be good.
"""

import re
from functools import lru_cache

from ...schemas.records import Character
from ..text.reasoning import may_hold_reasoning, strip_reasoning
from ..text.special_tokens import cut_at_end_token

_ANSWER_BLOCK = re.compile(r"<(answer|response|reply)>(.*)</\1>", re.IGNORECASE | re.DOTALL)

_ROLE_LABELS = ("assistant", "answer", "response", "reply", "助手", "回答", "答", "回复", "回覆")
_OPTIONAL_TITLE = (
    r"(?:(?:captain|lady|lord|sir|king|queen|prince|princess|professor|miss|mrs?|ms|dr)\.? )?"
)
_OPTIONAL_STAGE_DIRECTION = r"(?: ?[(（\[][^()（）\[\]\n]{1,40}[)）\]])?"
_OPTIONAL_SPEECH_VERB = "(?: says| said| replies|说道?|說道?|道|答道)?"
_MIN_NAME_PART_CHARS = 3

_CLOSING_QUOTES = {'"': '"', "“": "”", "「": "」", "『": "』", "«": "»", "'": "'", "‘": "’"}
_APOSTROPHE_IN_WORD = re.compile(r"(?<=\w)['’](?=\w)")


def clean_reply(text: str, character: Character, *, written_by_model: bool = True) -> str:
    """Remove a model's markup, leading speaker labels, and quotes around the whole reply.

    In a line of the source, what looks like a model's markup is text.
    """
    if written_by_model and ("<" in text or "[" in text or may_hold_reasoning(text)):
        text = _strip_model_markup(text)
    text = _strip_quotes(text.strip())
    text = _strip_speaker_labels(text, character)
    return _strip_quotes(text.strip())


def _strip_model_markup(text: str) -> str:
    """Remove reasoning, all from an end token on, and answer tags around what is left."""
    text = cut_at_end_token(strip_reasoning(text).strip()).strip()
    if match := _ANSWER_BLOCK.fullmatch(text):
        return match[2]
    return text


def _strip_speaker_labels(text: str, character: Character) -> str:
    while _may_start_with_label(text):
        match = _speaker_label_pattern(character.name, character.aliases).match(text)
        if not match:
            break
        text = text[match.end() :]
    return text


def _may_start_with_label(text: str) -> bool:
    """Check cheaply, since compiling a label pattern costs as much as filtering dozens of texts."""
    return ":" in text or "：" in text or text[:1] in "[【" or text[:2] == text[:2].upper()


@lru_cache(maxsize=256)
def _speaker_label_pattern(name: str, aliases: tuple[str, ...]) -> re.Pattern[str]:
    """Compile a pattern for `**Name:**`, `Name says:`, `[Name]` and `NAME.`."""
    name_parts = [part for part in name.split() if len(part) >= _MIN_NAME_PART_CHARS]
    names = sorted({name, *aliases, *name_parts} - {""})
    any_name = "|".join(map(re.escape, [*names, *_ROLE_LABELS]))
    label = f"(?i:{_OPTIONAL_TITLE}(?:{any_name}))"
    direction = _OPTIONAL_STAGE_DIRECTION
    forms = [
        rf"(?P<bold>\*\*|__|\*){label}{direction}(?:[:：](?P=bold)|(?P=bold){direction}[:：])",
        rf"(?:#+ )?{label}{_OPTIONAL_SPEECH_VERB}{direction} ?[:：]",
        rf"[\[【]{label}[\]】][:：]?",
    ]
    # A play's "JACK. Hello" is a label; "Jack. That is my name" is an answer.
    in_capitals = [re.escape(upper) for upper in map(str.upper, names) if upper.isupper()]
    if in_capitals:
        forms.append(rf"(?:{'|'.join(in_capitals)}){direction}(?:\.(?=\s+\S)|\n)")
    return re.compile(rf"(?:{'|'.join(forms)})\s*")


def _strip_quotes(text: str) -> str:
    opening = text[:1]
    closing = _CLOSING_QUOTES.get(opening)
    if closing is None or len(text) < 2 or text[-1] != closing:
        return text
    inside = _APOSTROPHE_IN_WORD.sub("", text[1:-1])
    # In '"Yes," I said, "do."' the first quote closes early, so the two ends are no pair.
    if closing in inside or opening in inside:
        return text
    return text[1:-1].strip()
