"""Running text as paragraphs, and the quotations in them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from .speech import CJK, flow, plain

_CHAPTER = re.compile(
    r"#{1,6} .+|==.+==|(?:CHAPTER|Chapter|BOOK|Book|PART|Part|STAVE|Stave) [\w-]+(?:[.:\s].{0,90})?"
    r"|[IVXLC]{1,7}\.?|[IVXLC]{1,7}\. [^a-z]{3,80}|\d{1,3}"
    r"|第[\d一二三四五六七八九十百千零〇○]{1,6}[回章节節卷](?:\s.{0,60})?"
)
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*\)")
# A quotation that runs over several paragraphs opens in each and closes only in the last.
_MARKS = [
    re.compile(r"[“\"]([^“”\"]+)([”\"]|$)"),
    re.compile(r"「([^「」]+)(」|$)"),
    re.compile(r"『([^『』]+)(』|$)"),
    re.compile(r"«([^«»]+)(»|$)"),
    re.compile(
        r"(?<![\w.,!?])[‘'](?![Tt]is\b|[Tt]was\b|em\b)"
        r"((?:[^‘'’]|(?<=\w)['’](?=\w)|(?<=in|\ws)['’](?= (?!said|s?he )[a-z]))+)(['’]|$)"
    ),
]
_ENDS_PARAGRAPH = re.compile(r"[.!?…。！？\"”’'」』]$")


@dataclass
class Quote:
    text: str
    start: int
    end: int
    closed: bool
    speaker: str | None = None


@dataclass
class Paragraph:
    text: str
    line: int
    chapter: str
    quotes: list[Quote] = field(default_factory=list)

    def gap(self, index: int) -> str:
        """The narration before that quotation, or after the last."""
        start = self.quotes[index - 1].end if index else 0
        end = self.quotes[index].start if index < len(self.quotes) else len(self.text)
        return self.text[start:end].strip()


def paragraphs(lines: list[str]) -> list[Paragraph]:
    """Blank lines part paragraphs; in a text with next to none, line ends or indents do."""
    filled = [line for line in lines if line and line[0] != "#"]
    spaced = sum(not a and bool(b) for a, b in pairwise(lines)) > len(filled) / 25
    unwrapped = sum(bool(_ENDS_PARAGRAPH.search(line)) for line in filled) > 0.7 * len(filled)
    blocks: list[tuple[int, list[str]]] = []
    for number, (above, line) in enumerate(zip(["", *lines], lines, strict=False), 1):
        if line:
            ended = unwrapped and _ENDS_PARAGRAPH.search(above)
            indented = not spaced and line[0].isspace()
            heading = "#" in (line[0], above[:1]) or (not spaced and _is_chapter(above, line))
            if not above or ended or indented or heading:
                blocks.append((number, []))
            blocks[-1][1].append(line.removeprefix("> "))
    found, chapter = [], ""
    for number, block in blocks:
        text = flow(plain(_LINK.sub(r"\1", " ".join(block))))
        if _is_chapter(" ".join(block)):
            chapter = text.strip("#= ")
        elif text.strip("*-_= "):
            found.append(Paragraph(text, number, chapter))
    return found


def mark_quotes(book: list[Paragraph]) -> None:
    """Find the quotations, by the kind of mark that encloses the most text."""
    sample = book[:: len(book) // 500 + 1]
    enclosed = Counter(
        {
            marks: sum(len(m[1]) for each in sample for m in marks.finditer(each.text) if m[2])
            for marks in _MARKS
        }
    )
    marks = enclosed.most_common(1)[0][0]
    for paragraph in book:
        paragraph.quotes = [
            Quote(match[1].strip(), match.start(), match.end(), bool(match[2]))
            for match in marks.finditer(paragraph.text)
            if _is_said(match)
        ]


def is_chinese(book: list[Paragraph]) -> bool:
    sample = "".join(paragraph.text[:100] for paragraph in book[:: len(book) // 100 + 1])
    return len(re.findall(f"[{CJK}]", sample)) > len(sample) / 3


def _is_chapter(*lines: str) -> bool:
    return any(len(line) < 130 and _CHAPTER.fullmatch(line.strip()) for line in lines)


def _is_said(match: re.Match[str]) -> bool:
    """A word that is merely mentioned has no punctuation of its own, inside or just before."""
    text = match[1].strip()
    before = match.string[max(0, match.start() - 2) : match.start()].strip()
    after = match.string[match.end() : match.end() + 1]
    if not any(map(str.isalnum, text)):
        return False
    return not text[-1].isalnum() or not before[-1:].isalnum() or (after == "," and len(text) > 30)
