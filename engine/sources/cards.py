"""Reading a character card as lines: its lore, its greetings and its example dialogue."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ...schemas.records import Line
from ..text.encoding import UnreadableContent
from ..text.words import CJK
from .card_fields import Card, as_list, as_text
from .card_macros import USER_MARK, fill_macros, user_in_narration, user_in_speech
from .script import RawLine, Script

USER_SPEAKER = "Someone"
"""The speaker of the user's turns in example dialogue. No prompt should take it for a name."""

# Stored ids and digests are made from a card's text with this for `{{user}}`.
_USER_IN_IDS = "User"
_USER_LABELS = frozenset([USER_MARK, "user", "you", "human", "player", "q", "question", "用户"])
_OWN_LABELS = frozenset(["assistant", "char", "character", "bot", "gpt", "a", "answer", "reply"])
_NOT_SPEAKERS = frozenset(
    "note ps ooc warning status location time date mood thought thoughts example rule "  # noqa: SIM905
    "first second third one two three".split()
)
_LABEL = re.compile(r"^[ \t]*([^\s:：][^\n:：]{0,79}?)[ \t]*[:：]", re.MULTILINE)
_NAME = re.compile(rf"[A-ZÀ-ÞА-Я][^\W\d][\w'.-]*(?: [A-ZÀ-ÞА-Я][\w'.-]+){{0,2}}|[{CJK}]{{2,3}}")
_EXAMPLE_SEPARATOR = re.compile(r"<START>|END_OF_DIALOG", re.IGNORECASE)
_LINE_SEPARATOR = re.compile(r"\n| \| |\|\|")
_DIALOGUE_START = re.compile(
    r"<START>|^[ \t]*\{\{user\}\}[ \t]*[:：]", re.IGNORECASE | re.MULTILINE
)
_PROSE_PARAGRAPH = re.compile(r"""\n\s*\n(?![\s*"“「])|\n(?=\[)""")
_OWN_TURN = re.compile(r"^[ \t]*(?:\{\{char\}\}|<bot>)[ \t]*[:：]", re.IGNORECASE | re.MULTILINE)
_BLANK_LINE = re.compile(r"\n\s*\n")
# `@@depth 2`: an instruction to the chat program, and no part of the lore.
_DECORATOR_LINE = re.compile(r"^@@.*\n?", re.MULTILINE)
# In a work of several files, the card's name stands before its scene.
_GREETING_SCENE = re.compile(r"(?:^|, )Greeting \d")
_EXAMPLE_SCENE = re.compile(r"(?:^|, )Example \d")


class LoreEntry(NamedTuple):
    """An enabled entry of a card's lorebook."""

    text: str
    """Its content, with the macros filled in."""
    fields: Mapping[str, Any]
    """The entry as it came, with `keys` and `constant`."""


class _Entry(NamedTuple):
    """A speech or a paragraph of a card, in which `USER_MARK` still stands for the user."""

    speaker: str | None
    text: str
    scene: str


def read_card(card: Card) -> Script:
    """Read a card's lore as narration, and its greetings and example dialogue as speeches.

    A card that is no row of a table has no lines of its own, so `file_line` counts these.
    """
    if not card.name:
        raise UnreadableContent("this card has no `name`; give it one", card.row)
    description, dialogue = _description_and_dialogue(card)
    entries = [
        *_lore_entries(card, description),
        *_greeting_entries(card),
        *_example_entries(card, [card.text("mes_example"), dialogue]),
    ]
    entries = [_Entry(who, text.strip(), scene) for who, text, scene in entries if text.strip()]
    if not entries:
        raise UnreadableContent(
            f"the card of {card.name} is blank; give it a description or some dialogue", card.row
        )
    lines = [_as_line(card, entry, number) for number, entry in enumerate(entries, 1)]
    id_parts = [(speaker and _with_user(speaker), _with_user(text)) for speaker, text, _ in entries]
    return Script(
        lines,
        title=card.name,
        descriptions={card.name: user_in_narration(description, _seed(card))},
        extras=frozenset(line.speaker for line in lines if line.speaker) - {card.name},
        card=card,
        id_parts=id_parts,
    )


def with_first_name(script: Script, card: Card) -> Script:
    """Return a card's script with the ids that its lines had before any rename."""
    id_parts = [
        (speaker and _as_first_named(card, speaker), _as_first_named(card, text))
        for speaker, text in script.id_parts
    ]
    return replace(script, card=card, id_parts=id_parts)


def given_description(card: Card) -> str:
    """Return the description as the settings digest has it, which a rename leaves as it is."""
    texts = card.text("description"), card.text("personality")
    traits = [fill_macros(text, _char(card), _USER_IN_IDS) for text in texts]
    return _as_first_named(card, "\n\n".join(filter(None, traits)))


def lorebook(card: Card) -> list[LoreEntry]:
    """Return the enabled entries of a card's lorebook."""
    return [
        LoreEntry(user_in_narration(text, _seed(card)), fields)
        for text, fields in _lorebook_with_marks(card)
    ]


def is_greeting(line: Line) -> bool:
    """Return whether a line is one of a card's greetings."""
    return _GREETING_SCENE.search(line.scene) is not None


def is_example(line: Line) -> bool:
    """Return whether a line is of a card's example dialogue."""
    return _EXAMPLE_SCENE.search(line.scene) is not None


def _description_and_dialogue(card: Card) -> tuple[str, str]:
    """Separate the description from any example dialogue that stands in it."""
    description = card.text("description")
    dialogue = ""
    start = _DIALOGUE_START.search(description)
    own_turns = list(_OWN_TURN.finditer(description, start.end())) if start else []
    if start and own_turns:
        after = _PROSE_PARAGRAPH.search(description, own_turns[-1].end())
        end = after.start() if after else len(description)
        if rest := description[: start.start()].strip() + description[end:]:
            dialogue = description[start.start() : end]
            description = rest
    traits = [fill_macros(text, _char(card)) for text in (description, card.text("personality"))]
    return "\n\n".join(filter(None, traits)), dialogue


def _lore_entries(card: Card, description: str) -> Iterator[_Entry]:
    scenario = fill_macros(card.text("scenario"), _char(card))
    for text in (description, scenario, *(entry.text for entry in _lorebook_with_marks(card))):
        for paragraph in _BLANK_LINE.split(text):
            yield _Entry(None, paragraph, "Lore")


def _lorebook_with_marks(card: Card) -> Iterator[LoreEntry]:
    book = card.fields.get("character_book")
    for entry in as_list(book.get("entries")) if isinstance(book, dict) else ():
        if isinstance(entry, dict) and entry.get("enabled", True):
            content = _DECORATOR_LINE.sub("", as_text(entry.get("content")))
            yield LoreEntry(fill_macros(content, _char(card)), entry)


def _greeting_entries(card: Card) -> Iterator[_Entry]:
    greetings = [
        card.fields.get("first_mes"),
        *as_list(card.fields.get("alternate_greetings")),
        *as_list(card.fields.get("group_only_greetings")),
    ]
    for number, greeting in enumerate(greetings, 1):
        yield _Entry(card.name, fill_macros(as_text(greeting), _char(card)), f"Greeting {number}")


def _example_entries(card: Card, texts: list[str]) -> Iterator[_Entry]:
    filled = (fill_macros(text, _char(card)) for text in texts)
    examples = [example for text in filled for example in _split_examples(card, text)]
    for number, example in enumerate(filter(str.strip, examples), 1):
        scene = f"Example {number}"
        turns = list(_turn_starts(card, example))
        # Beside labelled turns, text without a label sets the scene. Alone, it is the character's.
        speaker = None if turns else card.name
        start = 0
        for next_speaker, label in turns:
            yield _Entry(speaker, example[start : label.start()], scene)
            speaker = next_speaker
            start = label.end()
        yield _Entry(speaker, example[start:], scene)


def _split_examples(card: Card, text: str) -> list[str]:
    """With no separators and no labels, as in a table's cell, each line is an example."""
    if _EXAMPLE_SEPARATOR.search(text) or any(_turn_starts(card, text)):
        return _EXAMPLE_SEPARATOR.split(text)
    return _LINE_SEPARATOR.split(text)


def _turn_starts(card: Card, example: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Yield the speaker and the label of each turn, such as `Odile:` at the start of a line."""
    if ":" not in example and "：" not in example:
        return
    own_names = {name.casefold() for name in (card.name, _char(card), card.name.split()[0])}
    labels = list(_LABEL.finditer(example))
    speakers = [_known_speaker(card, label[1].casefold(), own_names) for label in labels]
    # "Listen: ..." opens many a speech, so a third name counts only among turns that are sure.
    has_turns = any(speakers)
    for speaker, label in zip(speakers, labels, strict=True):
        if speaker:
            yield speaker, label
        elif has_turns and _NAME.fullmatch(label[1]) and label[1].casefold() not in _NOT_SPEAKERS:
            yield label[1], label


def _known_speaker(card: Card, label: str, own_names: set[str]) -> str | None:
    if label in own_names or label in _OWN_LABELS:
        return card.name
    return USER_MARK if label in _USER_LABELS else None


def _as_line(card: Card, entry: _Entry, number: int) -> RawLine:
    replace_user = user_in_speech if entry.speaker else user_in_narration
    speaker = USER_SPEAKER if entry.speaker == USER_MARK else entry.speaker
    return RawLine(speaker, replace_user(entry.text, _seed(card)), card.row or number, entry.scene)


def _with_user(text: str) -> str:
    return text.replace(USER_MARK, _USER_IN_IDS)


def _as_first_named(card: Card, text: str) -> str:
    """Put the card's first name for today's, in full and as its first word."""
    if card.identity is None or card.identity.name == card.name:
        return text
    first = card.identity.name
    names = {card.name.split()[0]: first.split()[0], first: first, card.name: first}
    longest_first = sorted(names, key=len, reverse=True)
    pattern = rf"(?<![A-Za-z])(?:{'|'.join(map(re.escape, longest_first))})(?![A-Za-z])"
    return re.sub(pattern, lambda name: names[name[0]], text)


def _char(card: Card) -> str:
    return card.text("nickname") or card.name


def _seed(card: Card) -> str:
    return card.source_id or card.name
