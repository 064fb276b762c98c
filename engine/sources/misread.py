"""Refusing a file whose speakers show that it was misread: dates, field names, or one for all."""

import re
from collections import Counter

from ..text.encoding import UnreadableContent
from .script import RawLine, Script

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DATE_OR_TIME = re.compile(
    r"\d{1,4}[/.-]\d{1,2}[/.-]\d|\d:\d\d|\d[年月]\d"
    rf"|\b{_MONTH}\.? \d|\d(?:st|nd|rd|th)? {_MONTH}\b"
    r"|^(?:mon|tues|wednes|thurs|fri|satur|sun)day$",
    re.IGNORECASE,
)
_FIELD_NAME = re.compile(
    r"title|author|position|tags?|colou?r(?:id)?|(?:\w+[ _])?(?:id|name|date|type)"
    r"|url|link|from|to|cc|subject|sent|description|summary|text|content|body|speaker|character"
    r"|line|dialogue|message|status|version|category|age|gender|e-?mail|phone|address|price"
    r"|location|key|value|label"
    r"|info|debug|warn(?:ing)?|error|姓名|名[称稱字]|性[别別]|年[龄齡]|[标標][题題]|日期|[内內]容|描述",
    re.IGNORECASE,
)
# `Wenna — Today at 10:01`, as a messenger heads a message, reads as a name and a speech.
_OPENING_TIME = re.compile(r"(?:(?:Today|Yesterday) at|\d+[/.-]\d+[/.-]\d+,?) \d\d?:\d\d")
# Another speaker's label inside a speech: `Yes. Tarn: No.`
_INNER_LABEL = re.compile(r"(?:^|[.!?…。！？\]-] ?)(\w[\w'’]{1,20}(?: \w{1,20})?)[:：] ?(?=\D)")

_MIN_SHARE = 0.8
_MIN_INNER_LABEL_USES = 3
_MAX_CHARS_PER_INNER_LABEL = 400
_MAX_NAMES_SHOWN = 3


def check_speakers(scripts: list[Script]) -> None:
    """Raise `UnreadableContent` if a file's speakers are plainly not its people.

    A card or a biography, which says whom it describes, always passes.
    """
    if any(script.descriptions for script in scripts):
        return
    speeches = [line for script in scripts for line in script.lines if line.speaker]
    counts = Counter(line.speaker or "" for line in speeches)
    dates = [name for name in counts if _DATE_OR_TIME.search(name)]
    fields = [name for name in counts if _FIELD_NAME.fullmatch(name)]
    for kind, names in (("dates or times", dates), ("the names of fields", fields)):
        # Friday may have a monologue.
        is_one_word = len(names) == 1 and names[0].isalpha()
        if not is_one_word and sum(counts[name] for name in names) > _MIN_SHARE * len(speeches):
            raise _misread(f"its speakers would be {kind} ({_quote(names)})", speeches[0])
    if sum(1 for line in speeches if _OPENING_TIME.match(line.text)) > _MIN_SHARE * len(speeches):
        raise _misread("its speeches would open with the times of messages", speeches[0])
    if len(counts) == 1 and (others := _inner_speakers(speeches)):
        cause = f"{_quote(list(counts))} would say everything, even the turns of {_quote(others)}"
        raise _misread(cause, speeches[0])


def _inner_speakers(speeches: list[RawLine]) -> list[str]:
    """Return the labels that recur inside the speeches, if they are as dense as a dialogue's."""
    labels = Counter(label for line in speeches for label in _INNER_LABEL.findall(line.text))
    names = [
        label
        for label, count in labels.items()
        if count >= _MIN_INNER_LABEL_USES and not label[0].islower()
    ]
    chars = sum(len(line.text) for line in speeches)
    is_dense = sum(labels[name] for name in names) > chars / _MAX_CHARS_PER_INNER_LABEL
    return names if is_dense and len(names) > 1 else []


def _misread(cause: str, first_speech: RawLine) -> UnreadableContent:
    return UnreadableContent(
        f"this is not a layout that can be read: {cause}; write each speech as `NAME: words` on a "
        "line of its own, or name the source's `format` or `columns` in the job file",
        first_speech.file_line,
    )


def _quote(names: list[str]) -> str:
    return ", ".join(repr(name) for name in names[:_MAX_NAMES_SHOWN])
