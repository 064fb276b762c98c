"""Turning texts into weighted counts of character n-grams, for the classifiers of likeness."""

import unicodedata
from typing import TYPE_CHECKING

from ...text.normalize import fold_case_and_script

if TYPE_CHECKING:
    from sklearn.feature_extraction.text import TfidfVectorizer

# An edition's quotation marks, dashes and italics would give its lines away, and are no voice.
_PLAIN_TYPOGRAPHY = str.maketrans(
    dict.fromkeys('“”"「」『』_', "") | dict.fromkeys("‘’", "'") | dict.fromkeys("—–", "-")
)


def plain_text(text: str) -> str:
    """Return a text without its case, its Chinese script, its line breaks and its typography."""
    folded = fold_case_and_script(unicodedata.normalize("NFKC", text))
    return " ".join(folded.translate(_PLAIN_TYPOGRAPHY).replace("--", "-").split())


def ngram_vectorizer(chinese: bool, min_texts: int = 1) -> "TfidfVectorizer":
    """Return a vectoriser of `plain_text`, which ignores n-grams in fewer than `min_texts`."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        analyzer="char",
        ngram_range=(1, 2) if chinese else (2, 4),
        lowercase=False,
        sublinear_tf=True,
        min_df=min_texts,
    )
