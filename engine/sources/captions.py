"""Finding who speaks in the captions of any subtitle format, and joining them into speeches."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..text.words import CJK
from .script import RawLine, Script
from .speech import spoken_text, unwrap

TIME = r"(?:\d{1,3}:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,3})?"

# Those of the Latin, Greek, Cyrillic and Armenian alphabets.
_CAPITALS = "".join(filter(str.isupper, map(chr, range(0x590))))
_NAME_WORD = rf"[{_CAPITALS}\d#][\w.'’-]{{0,24}}"
_NAME = rf"{_NAME_WORD}(?: {_NAME_WORD}){{0,3}}|[{CJK}\uac00-\ud7a3]{{1,6}}?"
# `ODILE:`, `(sighs) Mrs. Tarn:` or `TARN (off):`, but not `10:30`.
_NAME_PREFIX = re.compile(
    rf"(?:[(\[][^:]{{1,30}}[)\]] ?)?(?!\d+:)({_NAME})(?: ?[(\[][^:]{{0,30}})?[:：]"
)
# `[Odile]`, `[man 2]` or `（ミナト）`.
_BRACKETED_LABEL = re.compile(
    rf"[\[(（【]({_NAME}|(?:man|woman|boy|girl|narrator)(?: \d)?)[\])）】][:：]?\s*"
)
# What stands in the same brackets as a name, and tells how the words sound.
_SOUND = re.compile(
    r"\b(?:\w{3,}ing|\w{4,}ly|(?:laugh|chuckle|giggle|sigh|gasp|groan|grunt|scoff|sob|scream|shout"
    r"|yell|whisper|mutter|stammer|cough|sniff|sniffle|snort|exhale|inhale|clear|speak|sing)s?"
    r"|cries|music|applause|laughter|in \w+|on \w+)\b|[声音笑泣息咳歌叹]",
    re.IGNORECASE,
)
# A dash or `>>` marks a change of speaker.
_TURN_MARK = re.compile(r"(?:[-–—](?!-)|>>)\s*")
# The space in `Up? TARN: No.`
_SPACE_BEFORE_NAME = re.compile(
    rf"(?<=[.?!…])\s+(?=(?:- ?)?[{_CAPITALS}]{{2}}[{_CAPITALS} .'’-]{{0,24}}: )"
)
_CJK_CHARACTER = re.compile(f"[{CJK}]")

_SENTENCE_ENDS = (".", "?", "!", "。", "？", "！")
_MAX_PAUSE_IN_SPEECH_SECONDS = 5
_MIN_PAUSE_BETWEEN_SCENES_SECONDS = 20
_MIN_BILINGUAL_SHARE = 0.6


class Caption(NamedTuple):
    """One speaker's text in one line of a subtitle. Times are in seconds."""

    start: float
    end: float
    line: int
    speaker: str | None
    text: str
    marks_turn: bool = False
    """A name or a dash in the text opened its turn."""
    name_prefix: str = ""
    """The `NAME:` that was cut from the text."""


def split_turns(caption: Caption) -> list[Caption]:
    """Split a caption at each `NAME:`, unless its format has named the speaker already."""
    text = caption.text.strip()
    if not text.strip("-–—"):
        return []
    if caption.speaker:
        return [caption._replace(text=text)]
    return [_take_name(caption._replace(text=turn)) for turn in _SPACE_BEFORE_NAME.split(text)]


def captions_to_script(captions: list[Caption], notes: Sequence[str] = ()) -> Script:
    """Settle the names that only the whole file can tell, and join the captions into speeches."""
    captions = _take_bracketed_names(_undo_false_names(captions))
    if _is_bilingual(captions):
        keeps_cjk = _is_cjk(captions[0])
        captions = [caption for caption in captions if _is_cjk(caption) == keeps_cjk]
        notes = [*notes, "the subtitles are in two languages, and only the first was read"]
    return Script(_join_captions(captions), notes=tuple(notes))


def to_seconds(time: str) -> float:
    """Convert a time that matches `TIME`."""
    parts = time.replace(",", ".").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))


def _take_name(caption: Caption) -> Caption:
    """Move a leading `NAME:` from the text to the speaker, and cut a leading dash."""
    turn_mark = _TURN_MARK.match(caption.text)
    text = caption.text[turn_mark.end() :] if turn_mark else caption.text
    if prefix := _NAME_PREFIX.match(text):
        return caption._replace(
            speaker=prefix[1], text=text[prefix.end() :], marks_turn=True, name_prefix=prefix[0]
        )
    return caption._replace(speaker=None, text=text, marks_turn=bool(turn_mark))


def _undo_false_names(captions: list[Caption]) -> list[Caption]:
    """Put back words that were taken for names: among names in capitals, `Remember:` is spoken."""
    counts = Counter(
        caption.speaker for caption in captions if caption.speaker and caption.name_prefix
    )
    in_capitals = sum(count for name, count in counts.items() if name.isupper())
    if in_capitals <= 0.8 * counts.total():
        return captions
    false_names = {
        name
        for name, count in counts.items()
        if count == 1 and name != name.upper() and not name[:2].isupper()
    }
    return [
        caption._replace(speaker=None, text=caption.name_prefix + caption.text, marks_turn=False)
        if caption.speaker in false_names
        else caption
        for caption in captions
    ]


def _take_bracketed_names(captions: list[Caption]) -> list[Caption]:
    """Move each leading `[Name]` to the speaker, in a file that mostly names speakers so."""
    labels = {
        index: label
        for index, caption in enumerate(captions)
        if not caption.speaker and (label := _BRACKETED_LABEL.match(caption.text))
    }
    before_words: Counter[str] = Counter()
    alone: Counter[str] = Counter()
    for index, label in labels.items():
        counts = before_words if _has_words_after(captions, index, label) else alone
        counts[label[1]] += 1
    # A sound often has a subtitle to itself, and a name never.
    names = {name for name in before_words - alone if not _SOUND.search(name)}
    recurring_uses = sum(before_words[name] for name in names if before_words[name] > 1)
    if recurring_uses <= sum(1 for caption in captions if caption.speaker):
        return captions
    named = list(captions)
    for index, label in labels.items():
        if label[1] in names:
            text = captions[index].text[label.end() :]
            named[index] = captions[index]._replace(speaker=label[1], text=text, marks_turn=True)
    return named


def _has_words_after(captions: list[Caption], index: int, label: re.Match[str]) -> bool:
    """Tell whether words follow a label, on its line or on the subtitle's next."""
    caption = captions[index]
    if label.end() < len(caption.text):
        return True
    following = captions[index + 1 : index + 2]
    return any(below.start == caption.start and not below.marks_turn for below in following)


def _is_bilingual(captions: list[Caption]) -> bool:
    """Tell whether most subtitles have a line in Chinese or Japanese and one in another script."""
    scripts_by_start: dict[float, set[bool]] = defaultdict(set)
    for caption in captions:
        if caption.text:
            scripts_by_start[caption.start].add(_is_cjk(caption))
    mixed = sum(len(scripts) > 1 for scripts in scripts_by_start.values())
    return mixed > _MIN_BILINGUAL_SHARE * len(scripts_by_start)


def _is_cjk(caption: Caption) -> bool:
    return bool(_CJK_CHARACTER.search(caption.text or caption.speaker or ""))


def _join_captions(captions: list[Caption]) -> list[RawLine]:
    """Join captions that follow closely from one speaker, and start a scene at a long pause."""
    # Where few captions are named, a name marks a voice off screen and not each change of speaker.
    named_starts = {caption.start for caption in captions if caption.speaker}
    all_starts = {caption.start for caption in captions}
    names_every_turn = len(named_starts) > 0.4 * len(all_starts)

    turns: list[tuple[RawLine, list[str]]] = []
    scene = ""
    previous = None
    for caption in sorted(captions, key=lambda caption: caption.start):
        if previous is None or caption.start - previous.end >= _MIN_PAUSE_BETWEEN_SCENES_SECONDS:
            scene = _format_time(caption.start)
        same_speech = False
        if previous and caption.start - previous.end < _MAX_PAUSE_IN_SPEECH_SECONDS:
            if _inherits_speaker(caption, previous, names_every_turn):
                caption = caption._replace(speaker=previous.speaker, marks_turn=True)
            same_speech = bool(caption.speaker) and caption.speaker == previous.speaker
        if not same_speech:
            turns.append((RawLine(caption.speaker, "", caption.line, scene), []))
        _, parts = turns[-1]
        parts.append(caption.text)
        previous = caption
    lines = [_with_text(line, unwrap(" ".join(parts))) for line, parts in turns]
    return [line for line in lines if line.text]


def _inherits_speaker(caption: Caption, previous: Caption, names_every_turn: bool) -> bool:
    """Tell whether a caption with no name goes on with the turn just before it."""
    if caption.speaker or caption.marks_turn or not previous.marks_turn:
        return False
    is_mid_sentence = not previous.text.rstrip("\"”'").endswith(_SENTENCE_ENDS)
    return names_every_turn or is_mid_sentence or caption.start == previous.start


def _with_text(line: RawLine, text: str) -> RawLine:
    """Give a turn its text. One that is only a sound, such as `[sighs]`, becomes narration."""
    speech = spoken_text(text, cut_parentheses=True) if line.speaker else ""
    return line._replace(text=speech) if speech else line._replace(speaker=None, text=text)


def _format_time(time: float) -> str:
    minutes, seconds = divmod(int(time), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02d}:{seconds:02d}"
