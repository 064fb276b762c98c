"""Recognising what stands around a book's dialogue: boilerplate, titles and headings."""

import re

from .speech import unwrap

_ORDINAL = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|last"
# In digits, Roman numerals, English or Latin.
_NUMBER = (
    rf"(?:\d+|[ivxlc]+|(?:the )?(?:{_ORDINAL})|one|two|three|four|five|six|seven|eight|nine|ten"
    r"|eleven|twelve|prim\w+|secund\w+|terti\w+|quart\w+|quint\w+)"
)
# In Russian, Spanish, Portuguese, Italian, French and German.
_FOREIGN_FIRST = r"(?:перв[оаы]\w|primer[oa]?|primeir[oa]|prim[oa]|premi[eè]re?|erste[rs]?)"
_FOREIGN_NUMBER = (
    rf"(?:\d+|[ivxlc]+|{_FOREIGN_FIRST}|(?:втор|трет|четв[её]рт|пят|шест|седьм|восьм|девят|десят"
    r"|segund|second|ter[cz]|[cq]uart|quint|sext|[uú]nic|\w+ièm|zweit|dritt|viert|fünft)\w{1,4})"
)
_FOREIGN_ACT = "(?:действие|акт|act[oe]|att?o|jornada|akt|aufzug)"
_FOREIGN_SCENE = "(?:явление|сцена|картина|escena|scène|s?cena|cuadro|szene|auftritt)"
_CHINESE_ORDINAL = r"第[\d一二三四五六七八九十百千零〇○]{1,6}"
# What tells the heading `Act one: a roof` from the sentence `Act one was long`.
_AFTER_NUMBER = r"(?:$|\s{0,9}[.:,;—–(\[-]|\s+scene\b|\s\s|\t)"
# `ACT II`, `Actus Primus`, `The Second Act`, `Prologue`, `第一幕`.
_ACT_HEADING = re.compile(
    rf"(?:act(?:us)?|episode) {_NUMBER}{_AFTER_NUMBER}|(?:the )?(?:{_ORDINAL}) act\.?$"
    rf"|(?:the )?(?:prologue|epilogue|induction)$|{_CHINESE_ORDINAL}[幕折出齣集](?:$|[\s：:第])"
    rf"|(?:{_FOREIGN_ACT} {_FOREIGN_NUMBER}|{_FOREIGN_NUMBER}\.? {_FOREIGN_ACT}){_AFTER_NUMBER}",
    re.IGNORECASE,
)
# `Scene 2`, `Scoena Prima`, `INT. HALL`, `[Scene: a roof]`, `第一场`.
_SCENE_HEADING = re.compile(
    rf"sc[eo]{{1,2}}n[ea] {_NUMBER}{_AFTER_NUMBER}|(?:the )?(?:{_ORDINAL}) scene\.?$"
    rf"|(?:int|ext)[./]|\[scene\b[^\]]*\]$|{_CHINESE_ORDINAL}[场場景](?:$|[\s：:])"
    rf"|(?:{_FOREIGN_SCENE} {_FOREIGN_NUMBER}|{_FOREIGN_NUMBER}\.? {_FOREIGN_SCENE})\.?$",
    re.IGNORECASE,
)
_FIRST_ACT_HEADING = re.compile(
    r"(?:act(?:us)? (?:1|i|one|primus|the first)|(?:the )?first act)\b|第一幕"
    rf"|(?:{_FOREIGN_ACT} (?:1|i|{_FOREIGN_FIRST})|{_FOREIGN_FIRST} {_FOREIGN_ACT})\b",
    re.IGNORECASE,
)
# `Dramatis Personae`, `The Persons of the Play`, `人物表`.
_CAST_HEADING = re.compile(
    r"(?:the |list of )?(?:dramatis person\w+|persons|characters|cast|people)"
    r"(?: (?:represented|list|(?:of|in) (?:the |order of )?\w+))?[.:]?"
    r"|(?:действующие лица|person(?:ajes|agens|aggi|nages|as|en)|reparto|osoby|등장 ?인물)[.:]?"
    r"|(?:登[场場]|[剧劇]中)?人物?表?[：:]?",
    re.IGNORECASE,
)
# `THE END`, `[Curtain]`, `Footnotes`, `剧终`.
_CLOSING_LINE = re.compile(
    r"\W*(?:(?:the )?end(?: of .*)?|finis|act drop|tableau|(?:slow |quick )?curtain"
    r"|(?:foot|end|transcriber.?s? )?notes?|appendix|glossary|afterword|[剧劇][终終]|幕落?|完)\W*",
    re.IGNORECASE,
)
_GUTENBERG_START = re.compile(
    r"\*{3} ?START OF TH\w+ PROJECT GUTENBERG|\*END\*? ?THE SMALL PRINT", re.IGNORECASE
)
_GUTENBERG_END = re.compile(r"(?:\*{3} ?)?END OF (?:TH\w+ )?PROJECT GUTENBERG", re.IGNORECASE)
# Lines of `key: value` between two lines of `---`.
_YAML_FRONT_MATTER = re.compile(r"---\n(?:\w[\w -]*:.*\n(?:[ -].*\n)*?){1,40}?---\n")
# A page number, a code fence, a Markdown footnote, or the mark that refers to one.
_PAGE_MARKUP = re.compile(r"\[(?:Pg|Page) \w+\]|^\s*```\w*\s*$|^\[\^[\w-]+\]:.*|\[\^[\w-]+\]")
# `Story by`, `Written and Directed by A. Tarn`, `Second Draft`.
_CREDIT = re.compile(
    r"(?:(?:an?|original|story|screenplay|teleplay|script|play|and|&|\w+ed|written) )*by\b(?! the)"
    r"|(?:\w+ )?draft$|based (?:up)?on\b|copyright\b",
    re.IGNORECASE,
)

_MAX_GUTENBERG_HEADER_LINES = 600
_MAX_CLOSING_CHARS = 60
_MAX_TITLE_CHARS = 80
_TITLE_KEY = "title:"
_SECTION_NAMES = ("contents", "preface", "scene", "introduction")


def book_lines(text: str) -> tuple[list[str], str | None]:
    """Return a book's lines and the title that its front matter gives, if any.

    Project Gutenberg's and Markdown's front matter is blanked, so lines keep their numbers.
    """
    lines = [_PAGE_MARKUP.sub("", line).rstrip() for line in text.split("\n")]
    start = _body_start(text, lines)
    endings = (i for i in range(start, len(lines)) if _GUTENBERG_END.match(lines[i].lstrip()))
    end = next(endings, len(lines))
    titles = (
        line[len(_TITLE_KEY) :].strip(' \t"')
        for line in lines[:start]
        if line.lower().startswith(_TITLE_KEY)
    )
    return [""] * start + lines[start:end], next(titles, None)


def strip_heading_marks(line: str) -> str:
    """Remove the marks of a Markdown heading or of emphasis from both ends of a line."""
    return line.strip("#*_= \t\u3000")


def is_heading(line: str) -> bool:
    """Tell whether a line opens an act or a scene."""
    text = strip_heading_marks(line)
    return not text[:1].islower() and bool(_ACT_HEADING.match(text) or _SCENE_HEADING.match(text))


def is_act(line: str) -> bool:
    """Tell whether a line opens an act, an episode, a prologue or an epilogue."""
    return bool(_ACT_HEADING.match(strip_heading_marks(line)))


def is_first_act(line: str) -> bool:
    """Tell whether a line opens act one."""
    return bool(_FIRST_ACT_HEADING.match(strip_heading_marks(line)))


def is_cast_heading(line: str) -> bool:
    """Tell whether a line opens a cast list."""
    if line.lstrip()[:1].islower():
        return False
    return bool(_CAST_HEADING.fullmatch(strip_heading_marks(line)))


def is_closing(line: str) -> bool:
    """Tell whether a line ends a play or an act, is a horizontal rule, or opens the notes."""
    text = line.strip()
    if len(text) > 2 and not text.strip("*-=_ "):
        return True
    if len(text) >= _MAX_CLOSING_CHARS or text[:1].islower():
        return False
    return bool(_CLOSING_LINE.fullmatch(text))


def as_title(line: str) -> str | None:
    """Return the line as a title, or None if it could not be one."""
    text = unwrap(strip_heading_marks(line))
    if text.lower().startswith(_TITLE_KEY):
        return text[len(_TITLE_KEY) :].strip() or None
    if text.isupper():
        text = text.removesuffix(".")
    if not 1 < len(text) < _MAX_TITLE_CHARS or text[-1] in ".,;:)]。：" or not text[0].isalnum():
        return None
    words = text.split()
    lowercase_words = sum(word[0].islower() for word in words)
    if text[0].islower() or lowercase_words > len(words) / 2:
        return None
    if is_heading(text) or is_cast_heading(text) or is_closing(text) or _CREDIT.match(text):
        return None
    return None if text.lower() in _SECTION_NAMES else text


def _body_start(text: str, lines: list[str]) -> int:
    """Return the index of the first line after the front matter."""
    for index, line in enumerate(lines[:_MAX_GUTENBERG_HEADER_LINES]):
        if _GUTENBERG_START.match(line.lstrip()):
            return index + 1
    if front_matter := _YAML_FRONT_MATTER.match(text[:4000]):
        return front_matter[0].count("\n")
    return 0
