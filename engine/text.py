"""Measures of text that hold for spaced and unspaced scripts alike."""

import re
import unicodedata

_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ASCII_WORD = re.compile(r"[a-z0-9]+")


def words(text: str) -> list[str]:
    """Lower-case words without punctuation. Each Chinese or Japanese character is one."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def estimate_tokens(text: str) -> int:
    """A typical count for no tokeniser in particular: four bytes of UTF-8 a token."""
    return len(text.encode()) // 4 + 1


def storable(text: str) -> str:
    """The text with lone surrogates, which JSON allows and Parquet does not, replaced."""
    return text if text.isascii() else text.encode(errors="replace").decode()
