"""Reading ASS and SSA subtitles, whose styles tell dialogue from signs, songs and translations."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..text.encoding import UnreadableContent
from .captions import TIME, Caption, captions_to_script, split_turns, to_seconds
from .script import Script

_DEFAULT_FIELDS = ("layer", "start", "end", "style", "name", "l", "r", "v", "effect", "text")
_TIME = re.compile(TIME)
_DRAWING_OR_KARAOKE = re.compile(r"\\p[1-9]|\\[kK][fo]?\d")
_STYLE_OVERRIDE = re.compile(r"\{[^{}]*\}")
_LINE_BREAK = re.compile(r"\\[Nn]")
# An opening or ending song is `OP` or `ED`, and `Ed` is a person.
_SIGN_OR_SONG = re.compile(
    r"(?<![a-z])(?:signs?|titles?|songs|lyrics?|karaoke|romaji|kanji|typeset|credits?|staff|logo"
    r"|on-?screen|(?-i:OP|ED|TS))(?![a-z])|[标標][题題]|注[释釋]|屏字|歌[词詞]",
    re.IGNORECASE,
)
# A style that is named for its look, its place or its language.
_NOT_A_PERSON = re.compile(
    r"default|dialog|italic|flashback|overlap|internal|thought|narration|style|subtitle|[对對]白|正文"
    r"|(?<![a-z])(?:main|alt|top|bottom|up|en|eng|cn|chs|cht|zh|jp|jpn|ja)(?![a-z])|^$|[中英日]文",
    re.IGNORECASE,
)


def read_ass(text: str) -> list[Script]:
    """Read ASS or SSA, in which an event's name field, a `NAME:` or its style says who speaks."""
    all_events = _read_events(text)
    events = [event for event in all_events if event.is_dialogue]
    notes = []
    if len(events) < len(all_events):
        notes.append(f"signs, songs and drawings left out: {len(all_events) - len(events):,}")
    if translation := _translation_style(events):
        events = [event for event in events if event.style != translation]
        notes.append(f"the style '{translation}' was left out as a second language")
    captions = [caption for event in events for caption in _captions(event)]
    if not any(caption.speaker for caption in captions) and _styles_name_people(events):
        events = [event._replace(name=_person_of(event.style)) for event in events]
        captions = [caption for event in events for caption in _captions(event)]
        notes.append("no event has a name, so the styles were taken for speakers")
    return [captions_to_script(captions, notes)]


class _Event(NamedTuple):
    """One `Dialogue` line, without its overrides of style. Times are in seconds."""

    start: float
    end: float
    line: int
    style: str
    name: str
    text: str
    is_dialogue: bool


def _read_events(text: str) -> list[_Event]:
    fields = _DEFAULT_FIELDS
    events: dict[_Event, _Event] = {}
    for number, line in enumerate(text.split("\n"), 1):
        kind, _, rest = line.strip().partition(":")
        if kind.lower() == "format" and "text" in rest.lower():
            fields = tuple(field.strip().lower() for field in rest.split(","))
        elif kind.lower() == "dialogue":
            values = [value.strip() for value in rest.split(",", len(fields) - 1)]
            event = _parse_event(dict(zip(fields, values, strict=False)), number)
            # A styled caption is drawn in several layers, each with the same words.
            events.setdefault(event._replace(line=0, style=""), event)
    return list(events.values())


def _parse_event(values: dict[str, str], line: int) -> _Event:
    start = values.get("start", "")
    end = values.get("end", "")
    if "text" not in values or not _TIME.fullmatch(start) or not _TIME.fullmatch(end):
        raise UnreadableContent("this event does not follow the Format line; mend it", line)
    style = values.get("style", "")
    name = values.get("name") or values.get("actor") or ""
    is_sign_or_song = _SIGN_OR_SONG.search(style) or name.lower() in ("sign", "signs")
    return _Event(
        start=to_seconds(start),
        end=to_seconds(end),
        line=line,
        style=style,
        name=name,
        text=_STYLE_OVERRIDE.sub("", values["text"]).replace("\\h", " "),
        is_dialogue=not is_sign_or_song and not _DRAWING_OR_KARAOKE.search(values["text"]),
    )


def _translation_style(events: list[_Event]) -> str | None:
    """Return the later of the two commonest styles, if its events are shown with the other's."""
    commonest = dict(Counter(event.style for event in events).most_common(2))
    styles = list(dict.fromkeys(event.style for event in events if event.style in commonest))
    if len(styles) < 2:
        return None
    first, second = (
        {(event.start, event.end) for event in events if event.style == style} for style in styles
    )
    return styles[1] if len(first & second) > len(first | second) / 2 else None


def _styles_name_people(events: list[_Event]) -> bool:
    people = [person for event in events if (person := _person_of(event.style))]
    return len(set(people)) > 1 and len(people) > len(events) / 2


def _person_of(style: str) -> str:
    return "" if _NOT_A_PERSON.search(style) else style


def _captions(event: _Event) -> Iterator[Caption]:
    for text in _LINE_BREAK.split(event.text):
        yield from split_turns(
            Caption(event.start, event.end, event.line, event.name or None, text)
        )
