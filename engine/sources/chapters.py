"""Telling each scene's chapter from its heading."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from .script import Script

_UNITS = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_NUMBER_WORDS = {
    **{word: number for number, word in enumerate(f"{_UNITS} {_TEENS}".split(), 1)},
    **{word: 10 * number for number, word in enumerate(_TENS.split(), 2)},
    **{word: number for number, word in enumerate(_ORDINALS.split(), 1)},
}
_ROMAN = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}
_CHINESE_DIGITS = {"〇": 0, "两": 2, "兩": 2} | {
    digit: number for number, digit in enumerate("零一二三四五六七八九")
}
_CHINESE_POWERS = {"十": 10, "百": 100, "千": 1000}

_KIND = r"(?:chapter|chapitre|kapitel|cap[ií]tulo|chap|ch|episode|ep|act)"
_WORD = "|".join(sorted(_NUMBER_WORDS, key=len, reverse=True))
_HEADING = re.compile(
    rf"(?<![a-z]){_KIND}[ ._-]{{0,2}}(?P<digits>\d{{1,5}})(?!\d)"
    rf"|(?<![a-z]){_KIND}[ ._-]{{1,2}}(?:the )?"
    rf"(?:(?P<words>(?:{_WORD})(?:[ _-](?:{_UNITS.replace(' ', '|')}))?)|(?P<roman>[ivxlc]{{1,8}}))"
    r"(?![a-z])"
    rf"|\b(?P<ordinal>{_ORDINALS.replace(' ', '|')}) (?:act|chapter)\b"
    r"|第\s?(?P<chinese>[\d〇零一二三四五六七八九十百千两兩]{1,7})\s?[章回幕集话話]"
)
_ACT = re.compile(r"(?<![a-z])act(?![a-z])|幕")
# `Chapter 2` or `Chapter IV: The Weir`, as a line of its own.
_TITLE_END = re.compile(r"\.?$|[.:：] ?\S| [-–—] |(?<=[章回]) ")
_MAX_TITLE_CHARS = 80
_LABEL = re.compile(rf"(?<![a-z]){_KIND}[_-]?\d")


class ChapterCounter:
    """Follows the chapters of one work through its files.

    Where the headings start again from 1, as in a second volume, the count goes on.
    """

    def __init__(self) -> None:
        self._last_number = 0
        self._offset = 0

    def chapters(self, headings: Iterable[str], of_file: int | None) -> Iterator[int | None]:
        """Yield each line's chapter, given its heading. It holds until another is named."""
        current = of_file
        for heading, run in groupby(headings):
            if of_file is None:
                named = self.chapter(heading)
                current = current if named is None else named
            # The acts of an episode are parts of it, whereas `ch1-5.txt` holds further chapters.
            elif not _ACT.search(heading.lower()):
                current = max(of_file, chapter_number(heading) or current or 0)
            yield from (current for _ in run)

    def chapter(self, heading: str) -> int | None:
        """Return the chapter that a heading names, if it names one."""
        number = chapter_number(heading)
        if number is None:
            return None
        # A game's labels, such as `chapter1_cellar`, may come in any order.
        if not _LABEL.search(heading.lower()):
            if number == 1 and self._last_number > 1:
                self._offset += self._last_number
            self._last_number = number
        return number + self._offset


def line_headings(script: Script) -> Iterator[str]:
    """Yield each line's heading: that of its scene, unless no scene's names a chapter.

    Then a line such as "Chapter 2" counts, which in a transcript is the title or a direction.
    """
    if any(chapter_number(scene) is not None for scene in {line.scene for line in script.lines}):
        yield from (line.scene for line in script.lines)
        return
    heading = script.title if script.title and _is_chapter_title(script.title) else ""
    for line in script.lines:
        if line.speaker is None and _is_chapter_title(line.text):
            heading = line.text
        yield heading


def _is_chapter_title(text: str) -> bool:
    match = _HEADING.match(text.lower()) if len(text) <= _MAX_TITLE_CHARS else None
    return bool(match and _TITLE_END.match(text, match.end()))


def chapter_number(heading: str) -> int | None:
    """Return the number in a heading such as "Chapter IV", "act_2" or "第三回"."""
    match = _HEADING.search(heading.lower())
    if match is None:
        return None
    number = match[match.lastindex or 0]
    if number.isdecimal():
        return int(number)
    if match["roman"]:
        return _roman_number(number)
    if match["chinese"]:
        return _chinese_number(number)
    return sum(_NUMBER_WORDS[word] for word in re.split("[ _-]", number))


def _roman_number(numeral: str) -> int:
    values = [_ROMAN[letter] for letter in numeral]
    following = [*values[1:], 0]
    return sum(-own if own < after else own for own, after in zip(values, following, strict=True))


def _chinese_number(numeral: str) -> int:
    """It is written with powers, as 一百二十, or digit by digit, as 一二〇."""
    total = 0
    digits = 0
    for character in numeral:
        if character in _CHINESE_POWERS:
            total += (digits or 1) * _CHINESE_POWERS[character]
            digits = 0
        else:
            digit = int(character) if character.isdecimal() else _CHINESE_DIGITS[character]
            digits = 10 * digits + digit
    return total + digits
