"""Dividing what a work tells of one character into the parts that a teacher reads in turn.

The parts cover the work from start to end. If there is more than they can hold, each keeps the
lines of its stretch that say most about people, ties and wishes.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...schemas.records import Character, Line
from ..text.address import TITLES, name_words
from ..text.normalize import fold_case_and_script
from ..text.words import estimate_tokens, first_sentences, last_sentences
from .script_index import ScriptIndex

# A long line is cut, so that a part has room for at least this many.
_LINES_PER_PART = 5
_CUE_TOKENS = 25
_TOKENS_PER_LABEL = 5
# Added to a line's length when it is ranked, so that "Yes, mother." does not come first.
_RANKING_TOKENS = 30
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}")
_TELLING_WORDS = re.compile(
    r"\b(?:father|mother|sons?|daughters?|brothers?|sisters?|wife|husband|aunt|uncle|nephew|niece"
    r"|cousin|ward|guardian|friend|enemy|master|servant|born|died|dead|killed|marr\w+|engaged"
    r"|loved?|hate|want|wish|intend|mean to|determined|must|years?|ago|once|never|always"
    r"|i am|i was|my)\b"
    r"|父|母|儿子|女儿|兄|弟|姐|妹|妻|夫|徒|仇|朋友|生于|出身|本是|原是|乃是|我是|名叫|唤做|姓"
    r"|当年|那年|曾|死|嫁|娶|爱|恨|我要|我想|愿"
)


@dataclass(frozen=True, slots=True)
class ShownLine:
    """A line of the source, and as much of its text as the teacher is shown."""

    line: Line
    text: str

    @property
    def labelled(self) -> str:
        """The text as `Speaker: speech`, or as it is if nobody speaks it."""
        return f"{self.line.speaker}: {self.text}" if self.line.speaker else self.text


Part = list[ShownLine]
_Excerpt = list[ShownLine]
"""A line that bears on the character, after the end of the speech that it answers, if any."""


def source_parts(
    character: Character, script: ScriptIndex, tokens: int, max_parts: int
) -> list[Part]:
    """Return at most `max_parts` parts of `tokens` each, in the order of the work."""
    excerpts = list(_excerpts(character, script, tokens // _LINES_PER_PART))
    groups = _pack(excerpts, tokens)
    if len(groups) > max_parts:
        shares = _equal_shares(excerpts, max_parts)
        groups = [_most_telling(share, tokens, character.name) for share in shares]
    return [_without_repeats(group) for group in groups if group]


def _excerpts(character: Character, script: ScriptIndex, tokens: int) -> Iterator[_Excerpt]:
    """Yield the character's speeches and the lines that name them, or all of a biography."""
    lines = script.lines
    if not script.speakers:
        yield from ([ShownLine(line, first_sentences(line.text, tokens))] for line in lines)
        return
    spellings = _spellings(character, script.speakers)
    mention = re.compile(rf"(?:{'|'.join(map(re.escape, spellings))})(?![a-z])")
    numbers = set(script.numbers_of(character.name)).union(*map(script.numbers_holding, spellings))
    for number in sorted(numbers):
        line = lines[number]
        if line.speaker == character.name:
            own = ShownLine(line, first_sentences(line.text, tokens))
            cue = next((lines[at] for at in reversed(range(number)) if lines[at].speaker), None)
            follows = cue and cue.scene == line.scene and 0 < line.position - cue.position <= 2
            if cue and follows and cue.speaker != line.speaker:
                yield [ShownLine(cue, last_sentences(cue.text, _CUE_TOKENS)), own]
            else:
                yield [own]
        elif found := mention.search(line.text):
            yield [ShownLine(line, _text_around(line.text, found.start(), tokens))]


def _spellings(character: Character, speakers: set[str]) -> list[str]:
    """Return the character's names, and any word of them that is no other speaker's too."""
    shared = {word for speaker in speakers - {character.name} for word in speaker.split()}
    names = [character.name, *character.aliases]
    own_words = [
        word
        for name in names
        for word in name.split()
        if len(word) > 2 and word[0].isupper()
        if word not in shared and name_words([word])
    ]
    return list(dict.fromkeys([*names, *own_words]))


def _text_around(text: str, index: int, tokens: int) -> str:
    """Return as much of a text as fits, from a little before the index."""
    if estimate_tokens(text) <= tokens:
        return text
    return first_sentences(last_sentences(text[:index], tokens // 4) + " " + text[index:], tokens)


def _pack(excerpts: Iterable[_Excerpt], tokens: int) -> list[list[_Excerpt]]:
    groups: list[list[_Excerpt]] = []
    room = 0
    for excerpt in excerpts:
        if _tokens(excerpt) > room:
            groups.append([])
            room = tokens
        groups[-1].append(excerpt)
        room -= _tokens(excerpt)
    return groups


def _equal_shares(excerpts: list[_Excerpt], count: int) -> list[list[_Excerpt]]:
    size = math.ceil(len(excerpts) / count)
    return [excerpts[start : start + size] for start in range(0, len(excerpts), size)]


def _most_telling(excerpts: list[_Excerpt], room: int, name: str) -> list[_Excerpt]:
    """Return the excerpts that fit, in their order. The first often introduces someone."""
    rates = [_telling_rate(excerpt, name) for excerpt in excerpts]
    ranked = sorted(range(1, len(excerpts)), key=lambda index: -rates[index])
    chosen = []
    for index in [0, *ranked]:
        if _tokens(excerpts[index]) <= room:
            room -= _tokens(excerpts[index])
            chosen.append(index)
    return [excerpts[index] for index in sorted(chosen)]


def _telling_rate(excerpt: _Excerpt, own_name: str) -> float:
    """Return how densely the line has other people's names, and words of kin, wish or past."""
    text = excerpt[-1].text
    telling = {name.lower() for name in _NAME.findall(text) if name not in own_name} - TITLES
    telling.update(_TELLING_WORDS.findall(fold_case_and_script(text)))
    return len(telling) / (_tokens(excerpt) + _RANKING_TOKENS)


def _without_repeats(excerpts: list[_Excerpt]) -> Part:
    """A line that names the character may also be the cue of their next speech."""
    by_id: dict[str, ShownLine] = {}
    for excerpt in excerpts:
        for shown in excerpt:
            by_id.setdefault(shown.line.line_id, shown)
    return list(by_id.values())


def _tokens(excerpt: _Excerpt) -> int:
    return sum(estimate_tokens(shown.text) + _TOKENS_PER_LABEL for shown in excerpt)
