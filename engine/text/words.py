"""Splitting, measuring and shortening text, in scripts with and without spaces between words."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from ...schemas.records import Message
from ..hashing import digest

_KANA_AND_HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f"
_WORD = re.compile(rf"[{_KANA_AND_HAN}]|[^\W_{_KANA_AND_HAN}]+")
# Korean has spaces, but joins a particle to a name.
_SPACED_LETTER = rf"[^\W_{_KANA_AND_HAN}\uac00-\ud7a3]"
# Translating and splitting is four times as fast as a pattern.
_ASCII_WORDS_ONLY = {code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)}
_SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bDr)[.!?]['\"’”]?\s|[。！？][’”」』]?")
# A reply that was cut off can end inside its thought.
_THOUGHT_BLOCK = re.compile(r"<thought>.*?(?:</thought>\s*|\Z)", re.DOTALL)
_BYTES_PER_TOKEN = 4


def words(text: str) -> list[str]:
    """Split text into lower-case words without punctuation.

    Each Chinese or Japanese character counts as one word.
    """
    if text.isascii():
        return text.translate(_ASCII_WORDS_ONLY).split()
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def ngrams(text_words: Sequence[str], size: int) -> Iterator[tuple[str, ...]]:
    """Yield each run of `size` consecutive words."""
    return zip(*(text_words[offset:] for offset in range(size)), strict=False)


def replace_whole_words(text: str, phrases: Iterable[str], replacement: str) -> str:
    """Replace each phrase as it is spelt, but not inside a longer word: "Al" is not in "Also"."""
    patterns = []
    for phrase in sorted(filter(None, phrases), key=len, reverse=True):
        start = f"(?<!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, phrase[0]) else ""
        end = f"(?!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, phrase[-1]) else ""
        patterns.append(start + re.escape(phrase) + end)
    return re.sub("|".join(patterns), lambda _: replacement, text) if patterns else text


def join_padded(text_words: list[str]) -> str:
    """Join words with spaces, and put one at each end, so that `in` matches only whole words."""
    return f" {' '.join(text_words)} "


def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens without a tokeniser, at four bytes of UTF-8 a token."""
    return len(text.encode()) // _BYTES_PER_TOKEN + 1


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which JSON allows and Parquet does not, with question marks."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def strip_thoughts(reply: str) -> str:
    """Remove a character's inner thoughts, which stand in `<thought>` tags, from their reply."""
    return _THOUGHT_BLOCK.sub("", reply).strip() if "<thought>" in reply else reply


def first_sentences(text: str, max_tokens: int) -> str:
    """Return as many whole sentences from the start as fit, or part of one if none does."""
    if estimate_tokens(text) <= max_tokens:
        return text
    head = text.encode()[: max_tokens * _BYTES_PER_TOKEN].decode(errors="ignore")
    sentence_ends = [match.end() for match in _SENTENCE_END.finditer(head)]
    if sentence_ends:
        return head[: sentence_ends[-1]].strip()
    whole_words = head.rpartition(" ")[0]
    return (whole_words or head) + "…"


def last_sentences(text: str, max_tokens: int) -> str:
    """Return as many whole sentences from the end as fit, or part of one if none does."""
    if estimate_tokens(text) <= max_tokens:
        return text
    tail = text.encode()[-max_tokens * _BYTES_PER_TOKEN :].decode(errors="ignore")
    first_end = _SENTENCE_END.search(tail)
    whole_sentences = tail[first_end.end() :].strip() if first_end else ""
    if whole_sentences:
        return whole_sentences
    whole_words = tail.partition(" ")[2]
    return "…" + (whole_words or tail)


# Every character of a cast is asked the same pool of questions.
@lru_cache(maxsize=4096)
def question_group(question: str) -> str:
    """Return an id for a question that ignores its case, its punctuation and who is asked."""
    return digest(" ".join(words(question)))


CJK = "\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0002fa1f"
"""The ranges of Chinese and Japanese characters and punctuation, for a regex character class."""


def without_thoughts(messages: Iterable[Message]) -> list[Message]:
    """Strip the `<thought>` passages from the assistant's turns, and from no others."""
    return [
        Message(role="assistant", content=strip_thoughts(turn["content"]))
        if turn["role"] == "assistant"
        else turn
        for turn in messages
    ]
