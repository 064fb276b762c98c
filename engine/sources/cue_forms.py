"""The ways in which a line of a play can open with a name."""

import re
from typing import NamedTuple

from .speech import CJK


class Style(NamedTuple):
    mark: str
    """What follows the name, if anything. `handle` is `ann: `, and `enclosed` is `[Ann] `."""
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
_ASIDE = (
    r"(?:,? ?[_*]?[(（][^()（）]{0,200}[)）][_*]?|,? ?\[[^\[\]]{0,200}\]"
    r"|, [_*][a-z][^_*.:]{0,80}[_*]?){0,2}"
)
_STOPPED = rf"(?:(?:(?i:{_TITLES})\.|[^\W\d_]\.(?= \w+[.\[(])|{_WORD},?|[&/]) ){{0,5}}{_WORD}"
_END = r"[_*]{0,2}"
_MARKS = {
    "colon": re.compile(
        rf"(?P<name>{_NAME})\.?{_END}(?P<aside>{_ASIDE}) ?[:：]{_END}(?!//)(?:--+|—(?!—))?"
    ),
    "dash": re.compile(rf"(?P<name>{_NAME})\.?{_END}(?P<aside>{_ASIDE})(?: ?(?:--+|[—―]+)| [-–] )"),
    "tab": re.compile(rf"(?P<name>{_NAME}){_END}(?P<aside>)(?:\t|\u3000| {{2,}}|(?<=[{CJK}]) )"),
    "stop": re.compile(rf"(?P<name>{_STOPPED}){_END}(?P<aside>{_ASIDE})\.[_*]{{0,2}}(?=[\s\[(]|$)"),
    "bracket": re.compile(rf"(?P<name>{_NAME}){_END}(?P<aside>),?(?= ?_?[\[(（])"),
}
_ALONE = re.compile(
    rf"(?P<name>{_NAME}){_END}(?P<mark>[.:：]?){_END}(?P<aside>{_ASIDE})(?:[.:]{_END}|--|—+)?"
)
_LONE_MARKS = {".": "stop", ":": "colon", "：": "colon", "-": "dash", "—": "dash"}
_ENCLOSED = re.compile(rf"[\[<【]({_NAME})[\]>】][:：]?(?=.)")
_DIRECTED = re.compile(r"([A-Z][A-Z .'’-]{1,40}), [a-z][\w ,'’-]{1,60}\w")
_ITALIC = re.compile(rf"(?P<name>{_NAME})\.?[_*]{{1,2}}\.?\s")
_CAPITALS = r"[A-Z][A-Z'’-]{1,24}"
_RUN_ON = re.compile(rf"(?P<name>(?:{_CAPITALS}\.? ){{0,3}}{_CAPITALS}) (?![a-z(\[]|[A-Z]{{2}})")
_HANDLE = re.compile(r"([a-z]\w{1,24}(?: \w{1,24}){0,2}): ")
_CLOCK = r"[\[(]?\d\d?:\d\d(?::\d\d)?[\])]?"
_AROUND = re.compile(rf"^(?:[-*>•] |{_CLOCK} +)|(?<=\w) {{2,4}}{_CLOCK}$")
# Bold and small capitals as plain-text editions, HTML and Markdown headings write them.
_EMPHASISED = re.compile(
    r"^(?:([=+~])|<(?:[bi]|sc)>|(?P<heading>#{2,6} ))"
    r"([^=+~<]{1,60}?)(?(1)\1|(?(heading)$|</\w\w?>))"
)
# A name of two characters is spaced out to the width of three.
_SPACED_OUT = re.compile(rf"^([{CJK}])[ \u3000]{{1,2}}(\w)(?=[：:—（\s])")
_PARTICLES = re.compile("and|of|the|de|du|da|di|la|le|von|van|der|el|y|to|in|with")
_NOT_NAMES = re.compile(
    r"(?:scene|act|note|footnote|illustration|chapter|transcriber|title|author|copyright|setting"
    r"|time|place|at rise|curtain|the end|end|finis|fade|cut to|int|ext|pause|silence|blackout"
    r"|contents|yes|no|oh|ah|well|i|p\.? ?s|n\.? ?b)(?: (?:of|to|in|out|[\divxlc]+)\b.*)?"
    r"|(?:and|but|or|for|to|in|with|against|from|by|come|then|my|dear),? .*"
    r"|(?:enter|exit|exeunt|re-enter)(?: .*)?|(?:int|ext)\. .*|page \d+|[\d., ]+"
    rf"|{_TITLES}|[时時地人注]|[时時][间間]|地[点點]|人物|[场場布佈]景",
    re.IGNORECASE,
)
_CJK = re.compile(f"[{CJK}]")


def possible_cues(line: str) -> list[Cue]:
    """Each way in which the line could open with a name."""
    line = _SPACED_OUT.sub(r"\1\2", _EMPHASISED.sub(r"_\3_", _AROUND.sub("", line)))
    if (match := _ENCLOSED.match(line)) and _is_name(match[1]) and not match[1][0].islower():
        return [Cue(match[1], line[match.end() :].strip(), Style("enclosed", False, False, False))]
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
        aside = match["aside"].lstrip(", ")
        add(match["name"], aside if re.match(r"[_*]?[(（\[]", aside) else "", mark, alone=True)
    if not found and (match := _DIRECTED.fullmatch(body)):
        add(match[1], "", "none", alone=True)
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
        not word[:1].islower() or _PARTICLES.fullmatch(word) for word in words
    )
