"""Reading a novel: its quotations become speeches, and the rest narration.

A quotation whose speaker is not sure is a line with no speaker, which the teacher may attribute.
"""

import re
from itertools import pairwise, zip_longest
from typing import NamedTuple

from ..front_matter import as_title, book_lines
from ..script import RawLine, Script
from ..speech import unwrap
from .chinese_speakers import attribute_chinese
from .english_speakers import attribute_english
from .paragraphs import Paragraph, Quote, is_chinese, is_prose, mark_quotes, split_paragraphs

# In bytes, since a Chinese character says about as much as three letters.
_MAX_BARE_TAG_BYTES = 40
_MIN_ATTRIBUTED_SHARE_OF_PROSE = 0.1
_STOP_BY_COMMA = {",": ".", "，": "。"}
_ENDS_SENTENCE = re.compile(r"[.!?。！？]\W{0,2}$")


def read_novel(text: str) -> list[Script]:
    """Return a novel as one script, with a note on how many speakers are unknown.

    The script is empty if the text is not prose, so that no teacher is paid to attribute it.
    """
    lines, title = book_lines(text)
    book = attributed_paragraphs(lines)
    quotes = [quote for paragraph in book for quote in paragraph.quotes]
    attributed = sum(1 for quote in quotes if quote.speaker)
    if attributed < _MIN_ATTRIBUTED_SHARE_OF_PROSE * len(quotes) and not is_prose(book):
        return [Script([])]
    if not title and book:
        title = _title_on_first_line(lines, book)
    if len(book) > 1 and book[0].text == title and book[1].chapter != book[0].chapter:
        book = book[1:]  # A title above the first chapter is no scene.
    raw_lines = []
    quotations = {}
    for paragraph in book:
        for segment in _split_paragraph(paragraph):
            if segment.unattributed_speech:
                quotations[len(raw_lines)] = segment.unattributed_speech
            if segment.text:
                raw_lines.append(
                    RawLine(segment.speaker, segment.text, paragraph.line, paragraph.chapter)
                )
    return [Script(raw_lines, title=title, notes=_notes(quotes), quotations=quotations)]


def attributed_paragraphs(lines: list[str]) -> list[Paragraph]:
    """Return the paragraphs with their quotations, each with its speaker if the rules find one."""
    book = split_paragraphs(lines)
    mark_quotes(book)
    if is_chinese(book):
        attribute_chinese(book)
    else:
        attribute_english(book)
    return book


class _Segment(NamedTuple):
    """The part of a paragraph that becomes one line."""

    speaker: str | None
    text: str
    unattributed_speech: str = ""
    """What an unknown speaker says in it."""


def _title_on_first_line(lines: list[str], book: list[Paragraph]) -> str | None:
    first_line = next((line for line in lines if line), "")
    if first_line.lower().startswith("# chapter"):
        return None
    if first_line.startswith("# ") or not book[0].chapter:
        return as_title(first_line)
    return None


def _notes(quotes: list[Quote]) -> tuple[str, ...]:
    unknown = sum(quote.speaker is None for quote in quotes)
    if not unknown:
        return ()
    return (
        f"{unknown:,} of {len(quotes):,} quotations have no sure speaker"
        "; with `cast.attribution: teacher`, `generate` asks the teacher",
    )


def _split_paragraph(paragraph: Paragraph) -> list[_Segment]:
    """Split a paragraph into speeches and narration.

    A speech is joined over the tags inside it. Tags that only name the speaker are dropped.
    """
    text = paragraph.text
    if not paragraph.quotes:
        return [_Segment(None, text)]
    segments: list[_Segment] = []
    position = 0
    speeches = _group_by_speech(paragraph)
    for quotes, next_quotes in zip_longest(speeches, speeches[1:]):
        speaker = quotes[0].speaker
        start = quotes[0].start
        end = quotes[-1].end
        speech = _join_quotes(text, quotes)
        before = text[position:start]
        segments += _narration(before)
        if speaker:
            segments.append(_Segment(speaker, speech))
            for quote, next_quote in pairwise(quotes):
                segments += _narration(text[quote.end : next_quote.start])
        else:
            # Its tags stay with it: they are the evidence of who speaks.
            if _is_bare_tag(before):
                start = position
            after = text[end : next_quotes[0].start] if next_quotes else text[end:]
            if _is_bare_tag(after) and not (next_quotes and _introduces_speech(after)):
                end += len(after)
            segments.append(_Segment(None, text[start:end].strip(), unattributed_speech=speech))
        position = end
    return segments + _narration(text[position:])


def _join_quotes(paragraph_text: str, quotes: list[Quote]) -> str:
    """Join a speech's quotations. A comma before a tag that ends the sentence is a full stop."""
    parts = []
    for quote, following in zip_longest(quotes, quotes[1:]):
        text = quote.text
        ends_sentence = not following or _ENDS_SENTENCE.search(
            paragraph_text[quote.end : following.start]
        )
        if ends_sentence and text[-1] in _STOP_BY_COMMA:
            text = text[:-1] + _STOP_BY_COMMA[text[-1]]
        parts.append(text)
    return unwrap(" ".join(parts))


def _group_by_speech(paragraph: Paragraph) -> list[list[Quote]]:
    speeches: list[list[Quote]] = []
    for index, quote in enumerate(paragraph.quotes):
        if index and _continues_speech(paragraph, index):
            speeches[-1].append(quote)
        else:
            speeches.append([quote])
    return speeches


def _continues_speech(paragraph: Paragraph, index: int) -> bool:
    """Tell whether a quotation goes on with the last. Unknown ones need a bare tag between them."""
    speaker = paragraph.quotes[index].speaker
    if speaker != paragraph.quotes[index - 1].speaker:
        return False
    if speaker:
        return True
    between = paragraph.narration_before(index)
    return bool(between) and _is_bare_tag(between) and not _introduces_speech(between)


def _narration(text: str) -> list[_Segment]:
    return [] if _is_bare_tag(text) else [_Segment(None, text.strip())]


def _is_bare_tag(narration: str) -> bool:
    """Tell whether narration is too short to say more than who speaks: `said Odile`."""
    return len(narration.encode()) <= _MAX_BARE_TAG_BYTES


def _introduces_speech(tag: str) -> bool:
    return tag.rstrip().endswith((":", "："))
