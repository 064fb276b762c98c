"""Finding a phrase as whole words, whatever the case, accents, quotes and punctuation.

`assets/phrase_search.js` does the same for the offline page, and marks what was found.
"""

import re
from itertools import pairwise

import polars as pl

TURN_BREAK = " ¦ "
"""Stands between the texts of one row. It survives folding, so no phrase runs across it."""

_IN_WORD = r"\p{L}\p{N}\p{M}\p{So}"
# These scripts do not part their words with spaces, so each character counts as a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{So}"
_ACCENTS = "[\u0300-\u036f\ufe0f]"
# A lone space is left as it is, which spares most of the replacements.
_GAP = f"[^{_IN_WORD} ][^{_IN_WORD}]*| [^{_IN_WORD}]+"
_WORD = f"[{_UNSPACED}]|[[{_IN_WORD}]--[{_UNSPACED}]]+"


def fold(text: pl.Expr) -> pl.Expr:
    """Reduce texts to their lower-case words, without accents, and with one space between."""
    plain = text.str.normalize("NFKD").str.replace_all(_ACCENTS, "").str.to_lowercase()
    return plain.str.replace_all(_GAP, " ")


def phrase_pattern(query: str) -> str | None:
    """Return the regular expression that finds a query in folded text. None if it has no words."""
    words = pl.select(fold(pl.lit(query)).str.extract_all(_WORD)).item()
    if words.is_empty():
        return None
    is_unspaced = words.str.contains(f"[{_UNSPACED}]").to_list()
    gaps = [" ?" if any(neighbours) else " " for neighbours in pairwise(is_unspaced)]
    phrase = "".join(gap + re.escape(word) for gap, word in zip(["", *gaps], words, strict=True))
    before = "" if is_unspaced[0] else f"(?:^|[ {_UNSPACED}])"
    after = "" if is_unspaced[-1] else f"(?:$|[ {_UNSPACED}])"
    return before + phrase + after
