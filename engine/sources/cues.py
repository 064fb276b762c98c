"""Finding the speakers' names in a play, by the way most of them are written."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from .outline import is_heading
from .speech import CJK


class Style(NamedTuple):
    mark: str
    """What follows the name: a stop, colon, dash, tab, bracket or nothing; `handle` is `ann: `."""
    alone: bool
    """The name has a line to itself."""
    capitals: bool
    emphasis: bool


class Cue(NamedTuple):
    name: str
    rest: str
    style: Style


_TITLES = "mr|mrs|ms|dr|st|rev|prof|capt|col|gen|lt|lieut|sgt|mme|mlle|hon|jr|sr|1st|2n?d|3r?d"
_WORD = r"[^\W_](?:[\w'’&#·]|-(?=\w)){0,24}?(?<!_)"
_NAME = rf"{_WORD}(?:(?:\.? {{1,2}}[&#]? ?|, |/|、|\.){_WORD}){{0,6}}"
_ASIDE = r"(?: ?[_*]?[(（][^()（）]{0,200}[)）][_*]?| ?\[[^\[\]]{0,200}\]){0,2}"
_STOPPED = rf"(?:(?:(?i:{_TITLES})\.|[^\W\d_]\.(?= \w+[.\[(])|{_WORD},?|[&/]) ){{0,5}}{_WORD}"
_END = r"[_*]{0,2}"
_MARKS = {
    "colon": re.compile(rf"(?P<name>{_NAME})\.?{_END}(?P<aside>{_ASIDE}) ?[:：][_*]{{0,2}}(?!//)"),
    "dash": re.compile(rf"(?P<name>{_NAME})\.?{_END}(?P<aside>{_ASIDE})(?: ?(?:--+|[—―]+)| [-–] )"),
    "tab": re.compile(rf"(?P<name>{_NAME}){_END}(?P<aside>)(?:\t|\u3000| {{2,}})"),
    "stop": re.compile(rf"(?P<name>{_STOPPED}){_END}(?P<aside>{_ASIDE})\.[_*]{{0,2}}(?=[\s\[(]|$)"),
    "bracket": re.compile(rf"(?P<name>{_NAME}){_END}(?P<aside>)(?= ?_?[\[(（])"),
}
_ALONE = re.compile(rf"(?P<name>{_NAME}){_END}(?P<mark>[.:：]?)[_*]{{0,2}}(?P<aside>{_ASIDE})[.:]?")
_LONE_MARKS = {".": "stop", ":": "colon", "：": "colon"}
_ITALIC = re.compile(rf"(?P<name>{_NAME})\.?[_*]{{1,2}}\.?\s")
_CAPITALS = r"[A-Z][A-Z'’-]{1,24}"
_RUN_ON = re.compile(rf"(?P<name>(?:{_CAPITALS}\.? ){{0,3}}{_CAPITALS}) (?![a-z(\[]|[A-Z]{{2}})")
_HANDLE = re.compile(r"([a-z]\w{1,24}): ")
_PREFIX = re.compile(r"^(?:[-*>•] |[\[(]?\d\d?:\d\d(?::\d\d)?[\])]? +)")
_PARTICLES = frozenset(
    [
        "and",
        "of",
        "the",
        "de",
        "du",
        "da",
        "di",
        "la",
        "le",
        "von",
        "van",
        "der",
        "el",
        "y",
        "to",
        "in",
        "with",
    ]
)
_NOT_NAMES = re.compile(
    r"(?:scene|act|note|footnote|illustration|chapter|transcriber|title|author|copyright|setting"
    r"|time|place|at rise|curtain|the end|end|finis|fade|cut to|int|ext|pause|silence|blackout"
    r"|contents|yes|no|oh|ah|well|i|p\.? ?s|n\.? ?b)(?: (?:of|to|in|out|[\divxlc]+)\b.*)?"
    r"|(?:enter|exit|exeunt|re-enter)(?: .*)?|(?:int|ext)\. .*|page \d+|[\d., ]+"
    rf"|{_TITLES}|[时時地人注]|[时時][间間]|地[点點]|人物|[场場布佈]景",
    re.IGNORECASE,
)
_ENDINGS = '.?!])-—_*"”’。？！…'
_CJK = re.compile(f"[{CJK}]")


def find_cues(lines: list[str]) -> dict[int, Cue]:
    """The lines that open a speech, by index."""
    readings = {
        index: found
        for index, line in enumerate(lines)
        if line and not is_heading(line) and (found := _readings(line.strip()))
    }
    main = _main_style(readings)
    if main is None:
        return {}
    # Some editions keep capitals for proper names: NURSE's lines are Nurse's.
    usual = {
        index: cue
        for index, found in readings.items()
        for cue in found
        if cue.style._replace(capitals=main.capitals) == main
    }
    spaced = sum(_opens_paragraph(lines, index) for index in usual) > 0.7 * len(usual)
    counts = Counter(
        cue.name.casefold() for i, cue in usual.items() if not spaced or _opens_paragraph(lines, i)
    )
    margin = _own_margin(lines, usual)
    marked = main.capitals or main.emphasis or main.mark not in ("stop", "none")
    cues: dict[int, Cue] = {}
    for index, found in readings.items():
        above = cues.get(index - 1)
        # The line after a lone name is its speech, even a speech of one name.
        if main.alone and above and not above.rest:
            continue
        inside = not _opens_paragraph(lines, index)
        if inside and margin is not None:
            if indent(lines[index]) != margin:
                continue
        elif inside and (spaced or not marked) and not above and _runs_on(lines[index - 1]):
            continue
        for cue in sorted(found, key=lambda cue: (cue.style != main, -counts[cue.name.casefold()])):
            count = counts[cue.name.casefold()]
            if inside and spaced:
                known = count > 1 and (marked or main.alone)
                fits = cue.style == main and (known or (main.capitals and main.alone))
            else:
                fits = _fits(cue, main, count)
            if fits:
                cues[index] = cue
                break
    return cues


def indent(line: str) -> int:
    line = line.expandtabs()
    return len(line) - len(line.lstrip())


def _fits(cue: Cue, main: Style, count: int) -> bool:
    """A name in the file's own style is a cue; a slip of style needs a known name."""
    style = cue.style
    if style == main:
        return True
    if (main.capitals and not style.capitals) or (main.emphasis and not style.emphasis):
        return style[:2] == main[:2] and (count > 1 or main.mark != "stop")
    if style.mark == main.mark != "none" and (style.alone == main.alone or main.mark == "colon"):
        return True
    if style.mark == "bracket" and (main.capitals or " and " in cue.name):
        return count > 0 or not main.alone
    if style.alone and main.alone and main.capitals and style.mark in ("stop", "none"):
        return count > 0 or " and " in cue.name.lower()
    return count > 1 and (style.mark in ("stop", "colon", "bracket") or style.alone)


def _own_margin(lines: list[str], usual: dict[int, Cue]) -> int | None:
    """The indentation that sets names apart from the lines that they open, if there is one."""
    margin, count = Counter(indent(lines[index]) for index in usual).most_common(1)[0]
    others = [indent(line) for index, line in enumerate(lines) if line and index not in usual]
    apart = len(others) > 20 and others.count(margin) < len(others) / 5
    return margin if apart and count > 0.9 * len(usual) else None


def _runs_on(line: str) -> bool:
    last_word = line.rsplit(None, 1)[-1].lower()
    return line[-1] not in _ENDINGS or last_word in ("mr.", "mrs.", "dr.")


def _main_style(readings: dict[int, list[Cue]]) -> Style | None:
    """The style in which recurring names most often take turns."""
    names: dict[Style, list[str]] = {}
    for found in readings.values():
        for cue in found:
            names.setdefault(cue.style, []).append(cue.name.casefold())

    def score(style: Style) -> tuple[float, int]:
        counts = Counter(names[style])
        turns = sum(a != b and counts[b] > 1 for a, b in pairwise(names[style]))
        # A bracket also follows names in the other styles, so it only wins by a wide margin.
        return turns / (3 if style.mark == "bracket" else 1), len(names[style])

    return max(names, key=score, default=None)


def _readings(line: str) -> list[Cue]:
    """Each way in which the line could open with a name."""
    line = _PREFIX.sub("", line)
    body = line.lstrip("_*")
    if match := _HANDLE.match(body):
        return [Cue(match[1], body[match.end() :], Style("handle", False, False, False))]
    if not body[:1].isalnum() or body[0].islower():
        return []
    emphasis = body != line
    found: list[Cue] = []

    def add(name: str, rest: str, mark: str, alone: bool = False) -> None:
        if _is_name(name):
            capitals = re.sub(r"\b(?:and|Ma?c|Mrs?|Dr|[Dd]e)|(?<=\d)\w\w", "", name).isupper()
            found.append(Cue(name, rest.strip(), Style(mark, alone, capitals, emphasis)))

    if len(body) < 260 and (match := _ALONE.fullmatch(body)):
        mark = _LONE_MARKS.get(match["mark"] or body[-1], "none")
        add(match["name"], match["aside"], mark, alone=True)
    for mark, pattern in _MARKS.items():
        if (match := pattern.match(body)) and (rest := body[match.end() :]).strip():
            add(match["name"], rest, mark)
    if match := (_ITALIC if emphasis else _RUN_ON).match(body):
        add(match["name"], body[match.end() :], "stop" if "." in match[0][-4:] else "none")
    return found


def _is_name(name: str) -> bool:
    if len(name) > 48 or _NOT_NAMES.fullmatch(name):
        return False
    if _CJK.search(name):
        return all(len(part) <= 8 for part in name.split("、")) and name[-1] not in "道曰说說"
    words = re.split(r"[ ,/]+", name)
    return not words[-1][:1].islower() and all(
        not word[:1].islower() or word in _PARTICLES for word in words
    )


def _opens_paragraph(lines: list[str], index: int) -> bool:
    return index == 0 or not lines[index - 1] or is_heading(lines[index - 1])
