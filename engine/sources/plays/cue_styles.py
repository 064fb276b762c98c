"""Parsing one line of a play as a cue: a speaker's name, in any of the styles that editions use.

A line is often ambiguous, so this gives every reading. `cues.py` chooses among them.
"""

import re
from typing import Literal, NamedTuple

from ...text.words import CJK

Mark = Literal["colon", "dash", "tab", "stop", "bracket", "quote", "enclosed", "handle", "none"]
"""What sets a name off from its speech. `enclosed` is `[Ann] `, and `handle` is `ann: `."""


class CueStyle(NamedTuple):
    """How a speaker's name is written."""

    mark: Mark
    alone: bool = False
    """The name has a line to itself."""
    capitals: bool = False
    emphasis: bool = False


class Cue(NamedTuple):
    """A name that opens a speech, and the rest of its line."""

    name: str
    rest: str
    style: CueStyle


_ABBREVIATED_TITLE = (
    "mr|mrs|ms|dr|st|rev|prof|capt|col|gen|lt|lieut|sgt|mme|mlle|hon|jr|sr|1st|2n?d|3r?d"
)
_WORD = r"[^\W_](?:[\w'’&#·・]|-(?=\w)){0,24}?(?<!_)"
# Up to seven words: `Mrs. Tarn`, `ODILE & TARN`, `Guard #2`, `船夫、阿青`.
_NAME = rf"{_WORD}(?:(?:\.? {{1,2}}[&#]? ?|, |/|、|\.){_WORD}){{0,6}}"
# Where a full stop ends the name, only a title or an initial may have one inside it.
_NAME_BEFORE_STOP = (
    rf"(?:(?:(?i:{_ABBREVIATED_TITLE})\.|[^\W\d_]\.(?= \w+[.\[(])|{_WORD},?|[&/]) ){{0,5}}{_WORD}"
)
# Up to two directions after a name: ` (softly)`, ` [aside]`, `, _rising_`.
_DIRECTIONS = (
    r"(?:,? ?[_*]?[(（][^()（）]{0,200}[)）][_*]?|,? ?\[[^\[\]]{0,200}\]"
    r"|, [_*][a-z][^_*.:]{0,80}[_*]?){0,2}"
)
_END_EMPHASIS = r"[_*]{0,2}"

_NAME_BESIDE_SPEECH: dict[Mark, re.Pattern[str]] = {
    # `ODILE: Up.` or `ODILE:--Up.`, but not a URL.
    "colon": re.compile(
        rf"(?P<name>{_NAME})\.?{_END_EMPHASIS}{_DIRECTIONS} ?[:：]{_END_EMPHASIS}(?!//)"
        r"(?:--+|—(?!—))?"
    ),
    # `ODILE--Up.`, `ODILE - Up.` or `ODILE.- Up.`
    "dash": re.compile(
        rf"(?P<name>{_NAME})\.?{_END_EMPHASIS}{_DIRECTIONS}"
        r"(?: ?(?:--+|[—―]+)| [-–] |\.(?:-+|[–—]))"
    ),
    # A tab or a wide gap. After a Chinese name, one space is enough.
    "tab": re.compile(rf"(?P<name>{_NAME}){_END_EMPHASIS}(?:\t|\u3000| {{2,}}|(?<=[{CJK}]) )"),
    # `ODILE. Up.`
    "stop": re.compile(
        rf"(?P<name>{_NAME_BEFORE_STOP}){_END_EMPHASIS}{_DIRECTIONS}\.{_END_EMPHASIS}(?=[\s\[(]|$)"
    ),
    # `ODILE [climbing] Up.`
    "bracket": re.compile(rf"(?P<name>{_NAME}){_END_EMPHASIS},?(?= ?_?[\[(（])"),
    # `ミナト「上だ。」`, and nothing after it. A particle after the name makes it a sentence.
    "quote": re.compile(rf"(?P<name>{_WORD})(?<![はがを]){_DIRECTIONS}(?=「[^「」]*」?$)"),
}
# A whole line such as `ODILE`, `Odile.` or `ODILE (softly):`.
_NAME_ALONE = re.compile(
    rf"(?P<name>{_NAME}){_END_EMPHASIS}(?P<mark>[.:：]?){_END_EMPHASIS}"
    rf"(?P<directions>{_DIRECTIONS})(?:[.:]{_END_EMPHASIS}|--|—+)?"
)
_MARK_BY_PUNCTUATION: dict[str, Mark] = {
    ".": "stop",
    ":": "colon",
    "：": "colon",
    "-": "dash",
    "—": "dash",
}
_OPENING_BRACKET = re.compile(r"[_*]?[(（\[]")
# A whole line such as `ODILE, to the sweep`.
_NAME_WITH_BARE_DIRECTION = re.compile(r"([A-Z][A-Z .'’-]{1,40}), [a-z][\w ,'’-]{1,60}\w")
# `[Odile] Up.` or `<Odile> Up.`
_ENCLOSED_NAME = re.compile(rf"[\[<【]({_NAME})[\]>】][:：]?(?=.)")
# `_Odile._ Up.`, once its first underscore is cut.
_ITALIC_NAME = re.compile(rf"(?P<name>{_NAME})\.?[_*]{{1,2}}\.?\s")
_CAPITAL_WORD = r"[A-Z][A-Z'’-]{1,24}"
# `MRS. TARN Up.`, where only the capitals show where the name ends.
_UNMARKED_NAME = re.compile(
    rf"(?P<name>(?:{_CAPITAL_WORD}\.? ){{0,3}}{_CAPITAL_WORD}) (?![a-z(\[]|[A-Z]{{2}})"
)
# `ann: up`
_CHAT_HANDLE = re.compile(r"([a-z]\w{1,24}(?: \w{1,24}){0,2}): ")

_TIMESTAMP = r"[\[(]?\d\d?:\d\d(?::\d\d)?[\])]?"
_BULLET_OR_TIMESTAMP = re.compile(rf"^(?:[-*>•] |{_TIMESTAMP} +)|(?<=\w) {{2,4}}{_TIMESTAMP}$")
# Bold and small capitals as plain-text editions, HTML and Markdown headings write them:
# `=Odile=`, `<b>Odile</b>`, `### Odile`.
_OTHER_EMPHASIS = re.compile(
    r"^(?:([=+~])|<(?:[bi]|sc)>|(?P<heading>#{2,6} ))"
    r"(?P<name>[^=+~<]{1,60}?)(?(1)\1|(?(heading)$|</\w\w?>))"
)
# `### 'NOBODY'` or `"Nobody": Up.`
_QUOTED_NAME = re.compile(r"""^(#{2,6} )?['‘"“](\w[\w .-]{0,40})['’"”](?(1)$|(?=: \w))""")
# A Chinese name of two characters is spaced out to the width of three: `船　夫：`.
_SPACED_OUT_NAME = re.compile(rf"^([{CJK}])[ \u3000]{{1,2}}(\w)(?=[：:—（\s])")

# These keep their lower case in a name that is otherwise in capitals: `McTARN`, `2nd SWEEP`.
_MIXED_CASE_PART = re.compile(r"\b(?:and|Ma?c|Mrs?|Dr|[Dd]e)|(?<=\d)\w\w")
_NAME_PARTICLE = re.compile("and|of|the|de|du|da|di|la|le|von|van|der|el|y|to|in|with")
_WORD_SEPARATOR = re.compile(r"[ ,/]+")
# Labels, exclamations, the openings of sentences, and directions, which all stand where names do.
_NOT_A_NAME = re.compile(
    r"(?:scene|act|note|footnote|illustration|chapter|transcriber|title|author|copyright|setting"
    r"|time|place|at rise|curtain|the end|end|finis|fade|cut to|int|ext|pause|silence|blackout"
    r"|contents|yes|no|oh|ah|well|i|p\.? ?s|n\.? ?b)(?: (?:of|to|in|out|[\divxlc]+)\b.*)?"
    r"|(?:and|but|or|for|to|in|with|against|from|by|come|then|my|dear),? .*"
    r"|(?:enter|exit|exeunt|re-enter)(?: .*)?|(?:int|ext)\. .*|page \d+|[\d., ]+"
    rf"|{_ABBREVIATED_TITLE}|[时時地人注]|[时時][间間]|地[点點]|人物|[场場布佈]景",
    re.IGNORECASE,
)
_CJK_CHARACTER = re.compile(f"[{CJK}]")
_CHINESE_SPEECH_VERBS = "道曰说說"

_MAX_NAME_CHARS = 48
_MAX_CHINESE_NAME_CHARS = 8
_MAX_LONE_NAME_LINE_CHARS = 260


def possible_cues(line: str) -> list[Cue]:
    """List each way in which a line could open with a name."""
    line = _BULLET_OR_TIMESTAMP.sub("", line)
    line = _QUOTED_NAME.sub(r"\1\2", line)
    line = _OTHER_EMPHASIS.sub(r"_\g<name>_", line)
    line = _SPACED_OUT_NAME.sub(r"\1\2", line)
    enclosed = _ENCLOSED_NAME.match(line)
    if enclosed and _could_be_name(enclosed[1]) and not enclosed[1][0].islower():
        return [Cue(enclosed[1], line[enclosed.end() :].strip(), CueStyle("enclosed"))]
    text = line.lstrip("_*")
    if handle := _CHAT_HANDLE.match(text):
        return [Cue(handle[1], text[handle.end() :], CueStyle("handle"))]
    if not text[:1].isalnum() or text[0].islower():
        return []
    emphasis = text != line
    cues = [_lone_cue(text, emphasis), *_inline_cues(text, emphasis)]
    return [cue for cue in cues if cue]


def _lone_cue(text: str, emphasis: bool) -> Cue | None:
    """Read a line as a name with no speech beside it."""
    match = _NAME_ALONE.fullmatch(text) if len(text) < _MAX_LONE_NAME_LINE_CHARS else None
    if match:
        mark = _MARK_BY_PUNCTUATION.get(match["mark"] or text[-1], "none")
        directions = match["directions"].lstrip(", ")
        rest = directions if _OPENING_BRACKET.match(directions) else ""
        cue = _make_cue(match["name"], rest, mark, emphasis=emphasis, alone=True)
        if cue:
            return cue
    if match := _NAME_WITH_BARE_DIRECTION.fullmatch(text):
        return _make_cue(match[1], "", "none", emphasis=emphasis, alone=True)
    return None


def _inline_cues(text: str, emphasis: bool) -> list[Cue | None]:
    """Read a line as a name and the start of its speech, in each style that fits."""
    cues = []
    for mark, pattern in _NAME_BESIDE_SPEECH.items():
        match = pattern.match(text)
        if match and text[match.end() :].strip():
            cues.append(_make_cue(match["name"], text[match.end() :], mark, emphasis=emphasis))
    pattern = _ITALIC_NAME if emphasis else _UNMARKED_NAME
    if match := pattern.match(text):
        mark = "stop" if "." in match[0][-4:] else "none"
        cues.append(_make_cue(match["name"], text[match.end() :], mark, emphasis=emphasis))
    return cues


def _make_cue(
    name: str, rest: str, mark: Mark, *, emphasis: bool, alone: bool = False
) -> Cue | None:
    if not _could_be_name(name):
        return None
    capitals = _MIXED_CASE_PART.sub("", name).isupper()
    style = CueStyle(mark, alone=alone, capitals=capitals, emphasis=emphasis)
    return Cue(name, rest.strip(), style)


def _could_be_name(name: str) -> bool:
    if len(name) > _MAX_NAME_CHARS or _NOT_A_NAME.fullmatch(name):
        return False
    if _CJK_CHARACTER.search(name):
        # `船夫道：` is a novel's speech tag.
        if name[-1] in _CHINESE_SPEECH_VERBS:
            return False
        return all(len(part) <= _MAX_CHINESE_NAME_CHARS for part in name.split("、"))
    words = _WORD_SEPARATOR.split(name)
    if words[-1][:1].islower():
        return False
    return all(_NAME_PARTICLE.fullmatch(word) for word in words if word[:1].islower())
