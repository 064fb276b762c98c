"""Splitting prose into paragraphs and chapters, and finding the quotations in it."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from ...text.words import CJK
from ..speech import strip_emphasis, unwrap

NARRATOR = "Narrator"
"""The speaker of what a first-person narrator says."""

# `## Title`, `== Title ==`, `CHAPTER IV. Title`, `IV. TITLE`, `TALE IV`, `12`, `第一回 渡河`.
_CHAPTER_HEADING = re.compile(
    r"#{1,6} .+|==.+==|(?:CHAPTER|Chapter|BOOK|Book|PART|Part|STAVE|Stave) [\w-]+(?:[.:\s].{0,90})?"
    r"|[IVXLC]{1,7}\.?|[IVXLC]{1,7}\. [^a-z]{3,80}|\d{1,3}"
    r"|[A-Z]{4,12} (?:[IVXLC]{1,7}|\d{1,3})(?:[.:](?: [^a-z]{3,80})?)?"
    r"|第[\d一二三四五六七八九十百千零〇○]{1,6}[回章节節卷](?:\s.{0,60})?"
)
_MARKDOWN_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*\)")
# One pattern for each kind of quotation mark. The closing mark may be missing, because a
# quotation that runs over several paragraphs opens in each and closes only in the last.
_QUOTATION_PATTERNS = [
    re.compile(r"[“\"](?P<text>[^“”\"]+)(?P<close>[”\"]|$)"),
    re.compile(r"「(?P<text>[^「」]+)(?P<close>」|$)"),
    re.compile(r"『(?P<text>[^『』]+)(?P<close>』|$)"),
    re.compile(r"«(?P<text>[^«»]+)(?P<close>»|$)"),
    # Single marks are apostrophes too: `'tis`, `can't`, `goin' home`, `the boys' hats`.
    re.compile(
        r"(?<![\w.,!?])[‘'](?![Tt]is\b|[Tt]was\b|em\b)"
        r"(?P<text>(?:[^‘'’]|(?<=\w)['’](?=\w)|(?<=in|\ws)['’](?= (?!said|s?he )[a-z]))+)"
        r"(?P<close>['’]|$)"
    ),
]
# The signs of code or data: operators, calls, and strings side by side.
_SIGN_OF_DATA = re.compile(r"""[={}<>|\\]|\w[(_]["'\w]|"[,;:]? ?"|^[a-z$@/]|\w$""")
_SENTENCE_END = re.compile(r"[.!?…。！？\"”’'」』]$")
_CJK_CHARACTER = re.compile(f"[{CJK}]")

_MAX_HEADING_CHARS = 130
_MAX_LINES_PER_PARAGRAPH = 25
_MAX_MENTIONED_PHRASE_CHARS = 30


@dataclass
class Quote:
    """A quotation. `start` and `end` are offsets in its paragraph, and include the marks."""

    text: str
    start: int
    end: int
    closed: bool
    speaker: str | None = None


@dataclass
class Paragraph:
    """A paragraph on one line, with the file's line on which it starts."""

    text: str
    line: int
    chapter: str
    quotes: list[Quote] = field(default_factory=list)

    def narration_before(self, index: int) -> str:
        """Return the narration before a quotation. One past the last gives that at the end."""
        start = self.quotes[index - 1].end if index else 0
        end = self.quotes[index].start if index < len(self.quotes) else len(self.text)
        return self.text[start:end].strip()

    def narration_after(self, index: int) -> str:
        """Return the narration between a quotation and the next, or the paragraph's end."""
        return self.narration_before(index + 1)


def split_paragraphs(lines: list[str]) -> list[Paragraph]:
    """Join lines into paragraphs, each under the last chapter heading above it."""
    paragraphs = []
    chapter = ""
    for number, block in _split_blocks(lines):
        raw_text = " ".join(block)
        text = unwrap(strip_emphasis(_MARKDOWN_LINK.sub(r"\1", raw_text)))
        if _is_chapter_heading(raw_text):
            chapter = text.strip("#= ")
        elif text.strip("*-_= "):
            paragraphs.append(Paragraph(text, number, chapter))
    return paragraphs


def mark_quotes(book: list[Paragraph]) -> None:
    """Fill in each paragraph's quotations, by the kind of mark that encloses the most text."""
    sample = _sample(book, size=500)
    pattern = max(_QUOTATION_PATTERNS, key=lambda pattern: _count_enclosed(pattern, sample))
    for paragraph in book:
        paragraph.quotes = [
            Quote(match["text"].strip(), match.start(), match.end(), closed=bool(match["close"]))
            for match in pattern.finditer(paragraph.text)
            if _is_spoken(match)
        ]


def is_prose(book: list[Paragraph]) -> bool:
    """Tell whether most quotations stand in sentences, and are not the strings of code or data."""
    with_quotes = [paragraph for paragraph in book if paragraph.quotes]
    as_data = sum(1 for paragraph in with_quotes if _SIGN_OF_DATA.search(paragraph.text))
    return as_data <= len(with_quotes) / 2


def is_chinese(book: list[Paragraph]) -> bool:
    """Tell whether over a third of a book's text is in Chinese or Japanese script."""
    text = "".join(paragraph.text[:100] for paragraph in _sample(book, size=100))
    return len(_CJK_CHARACTER.findall(text)) > len(text) / 3


def _split_blocks(lines: list[str]) -> list[tuple[int, list[str]]]:
    """Group lines by paragraph, each with its first line's number.

    Blank lines separate paragraphs. In a text with next to none, line ends or indents do.
    """
    body = [line for line in lines if line and line[0] != "#"]
    blank_breaks = sum(1 for above, line in pairwise(lines) if line and not above)
    uses_blank_lines = blank_breaks > len(body) / _MAX_LINES_PER_PARAGRAPH
    sentence_ends = sum(1 for line in body if _SENTENCE_END.search(line))
    is_unwrapped = sentence_ends > 0.7 * len(body)

    def opens_paragraph(line: str, above: str) -> bool:
        if not above or line.startswith("#") or above.startswith("#"):
            return True
        if is_unwrapped and _SENTENCE_END.search(above):
            return True
        if uses_blank_lines:
            return False
        return line[0].isspace() or _is_chapter_heading(above) or _is_chapter_heading(line)

    blocks: list[tuple[int, list[str]]] = []
    block: list[str] = []
    for number, (above, line) in enumerate(pairwise(["", *lines]), 1):
        if not line:
            continue
        if opens_paragraph(line, above):
            block = []
            blocks.append((number, block))
        block.append(line.removeprefix("> "))
    return blocks


def _is_chapter_heading(line: str) -> bool:
    return len(line) < _MAX_HEADING_CHARS and bool(_CHAPTER_HEADING.fullmatch(line.strip()))


def _sample(book: list[Paragraph], size: int) -> list[Paragraph]:
    return book[:: len(book) // size + 1]


def _count_enclosed(pattern: re.Pattern[str], paragraphs: list[Paragraph]) -> int:
    return sum(
        len(match["text"])
        for paragraph in paragraphs
        for match in pattern.finditer(paragraph.text)
        if match["close"]
    )


def _is_spoken(quotation: re.Match[str]) -> bool:
    """Tell speech from a word that is only mentioned, with no punctuation inside or before it."""
    text = quotation["text"].strip()
    if not any(map(str.isalnum, text)):
        return False
    start, end = quotation.span()
    before = quotation.string[max(0, start - 2) : start].strip()
    if not text[-1].isalnum() or not before[-1:].isalnum():
        return True
    return quotation.string.startswith(",", end) and len(text) > _MAX_MENTIONED_PHRASE_CHARS
