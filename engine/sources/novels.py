"""Novels. A quotation whose speaker is not sure stays in the narration."""

from itertools import groupby, pairwise

from .outline import as_title, book_lines
from .prose import Paragraph, is_chinese, mark_quotes, paragraphs
from .script import Passage, Script
from .speech import flow
from .tags_chinese import attribute_chinese
from .turns_english import attribute_english

_BARE_TAG = 40


def read_novel(text: str) -> list[Script]:
    lines, title = book_lines(text)
    book = attributed(lines)
    first = next((line for line in lines if line), "")
    if not title and book and (first.startswith("# ") or not book[0].chapter):
        title = as_title(first) if not first.lower().startswith("# chapter") else None
    quotes = [quote for paragraph in book for quote in paragraph.quotes]
    unknown = sum(quote.speaker is None for quote in quotes)
    note = f"{unknown:,} of {len(quotes):,} quotations have no sure speaker and stay narration"
    passages = [passage for paragraph in book for passage in _passages(paragraph)]
    return [Script(passages, title, notes=(note,) if unknown else ())]


def attributed(lines: list[str]) -> list[Paragraph]:
    """The paragraphs with their quotations, each with its speaker if the rules find one."""
    book = paragraphs(lines)
    mark_quotes(book)
    (attribute_chinese if is_chinese(book) else attribute_english)(book)
    return book


def _passages(paragraph: Paragraph) -> list[Passage]:
    """A speech is joined over the tags inside it. Tags that only name the speaker are dropped."""
    text = paragraph.text
    pieces: list[tuple[str | None, str]] = []
    done = 0
    for speaker, run in groupby(paragraph.quotes, key=lambda quote: quote.speaker):
        if speaker is None:
            continue
        quotes = list(run)
        between = [text[a.end : b.start] for a, b in pairwise(quotes)]
        pieces.append((None, text[done : quotes[0].start]))
        pieces.append((speaker, flow(" ".join(quote.text for quote in quotes))))
        pieces += [(None, narration) for narration in between]
        done = quotes[-1].end
    pieces.append((None, text[done:]))
    return [
        Passage(speaker, piece.strip(), paragraph.line, paragraph.chapter)
        for speaker, piece in pieces
        if speaker or not done or len(piece.encode()) > _BARE_TAG
    ]
