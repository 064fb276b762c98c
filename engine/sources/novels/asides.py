"""Setting apart the quotations that stand in brackets in the middle of another's speech."""

import re
from dataclasses import replace

from .paragraphs import Paragraph

_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def split_asides(paragraph: Paragraph) -> tuple[Paragraph, list[Paragraph]]:
    """Return a paragraph without its asides, and each aside as a paragraph of its own.

    They share the paragraph's `Quote` objects, so what is left out is blanked, to keep the offsets.
    """
    main = paragraph
    asides = []
    for brackets in _BRACKETS.finditer(_blank_quotes(paragraph)):
        start, end = brackets.span()
        inside = [quote for quote in main.quotes if start < quote.start < end]
        outside = [quote for quote in main.quotes if not start < quote.start < end]
        if inside and outside:
            text = _blank(paragraph.text[: end - 1], 0, start + 1)
            asides.append(replace(paragraph, text=text, quotes=inside))
            main = replace(main, text=_blank(main.text, start, end), quotes=outside)
    return main, asides


def _blank_quotes(paragraph: Paragraph) -> str:
    """Return the narration alone, since brackets inside a quotation are the speaker's own."""
    parts = []
    position = 0
    for quote in paragraph.quotes:
        parts.append(paragraph.text[position : quote.start].ljust(quote.end - position))
        position = quote.end
    return "".join(parts) + paragraph.text[position:]


def _blank(text: str, start: int, end: int) -> str:
    return text[:start] + " " * (end - start) + text[end:]
