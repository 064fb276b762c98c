"""Finding the source line that a reply recites, in whole or in a long run of words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .normalize import fold_case_and_script, has_chinese, normalize
from .words import ngrams, words

# Shorter runs and lines recur by chance. A Chinese character counts as a word.
_MIN_RUN_WORDS = 8
_MIN_RUN_WORDS_ZH = 14
_MIN_WHOLE_LINE_WORDS = 5
_MIN_WHOLE_LINE_WORDS_ZH = 8


@dataclass(frozen=True, slots=True)
class Recitation:
    """The first line that a reply recites, and the share of the reply's words that are recited."""

    line: str
    share: float


class RecitationIndex:
    """An index of source lines, which ignores case, punctuation and Chinese script.

    A look-up takes time in proportion to the reply's length, however many lines there are.
    """

    def __init__(self, lines: Iterable[str]) -> None:
        # The keys are hashes, which take a fraction of the memory of the words themselves.
        self._line_by_run: dict[int, str] = {}
        self._short_lines: dict[tuple[str, ...], str] = {}
        self._run_sizes: set[int] = set()
        for line in lines:
            line_words = words(fold_case_and_script(line))
            is_chinese = has_chinese(line)
            run_words = _MIN_RUN_WORDS_ZH if is_chinese else _MIN_RUN_WORDS
            whole_line_words = _MIN_WHOLE_LINE_WORDS_ZH if is_chinese else _MIN_WHOLE_LINE_WORDS
            if whole_line_words <= len(line_words) < run_words:
                self._short_lines.setdefault(tuple(line_words), line)
            self._run_sizes.add(run_words)
            for run in _run_hashes(line_words, run_words):
                self._line_by_run.setdefault(run, line)

    def find(self, reply: str) -> Recitation | None:
        """Return what the reply recites, or None if its words are its own."""
        normalized = normalize(reply)
        reply_words = normalized.words
        if line := self._short_lines.get(tuple(reply_words)):
            return Recitation(line, share=1.0)
        first_line = None
        recited: set[int] = set()
        sizes = sorted(self._run_sizes) if normalized.chinese else [_MIN_RUN_WORDS]
        for size in sizes:
            # Most replies recite nothing, which this finds without a loop in Python.
            if self._line_by_run.keys().isdisjoint(_run_hashes(reply_words, size)):
                continue
            for start, run in enumerate(_run_hashes(reply_words, size)):
                if line := self._line_by_run.get(run):
                    first_line = first_line or line
                    recited.update(range(start, start + size))
        return Recitation(first_line, len(recited) / len(reply_words)) if first_line else None


def _run_hashes(text_words: Sequence[str], size: int) -> Iterator[int]:
    """Yield a hash of each run of `size` consecutive words."""
    return map(hash, ngrams(text_words, size))
