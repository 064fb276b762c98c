"""What the filters look up in a work's lines. A process builds each part once, on first use."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from ...schemas.records import Line
from ..store.shared_file import SharedFile
from ..text.normalize import NormalizedText, fold_case_and_script, has_chinese
from ..text.recitation import RecitationIndex
from ..text.words import words
from .people import names_of_people


class WorkIndex:
    """The speeches, words and names of one work."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines

    def speeches_of(self, speaker: str) -> Sequence[str]:
        """Return a speaker's `train` lines. Their `test` lines have no say in what is chosen."""
        return self._speeches_by_speaker.get(speaker, ())

    def mentions(self, word: str) -> bool:
        """Return whether the work has a word, or a run of Chinese characters, in normal form."""
        return word in (self._text if has_chinese(word) else self.vocabulary)

    def may_hold_name(self, text: NormalizedText) -> bool:
        """Return whether one of `names` stands in a text. It is quick, and errs towards yes."""
        if not text.chinese:
            return not self.names.isdisjoint(text.vocabulary)
        return not self._name_openings.isdisjoint(pairwise(text.words))

    def count(self, phrase: str) -> int:
        """Return how often the work has a phrase in normal form. This scans all its lines."""
        return self._text.count(phrase)

    def contains(self, text: str) -> bool:
        """Return whether each paragraph of a text stands in the work. This scans all its lines."""
        return all(part.strip() in self._text for part in fold_case_and_script(text).splitlines())

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """Every word of the work, as `normalize` gives it."""
        return frozenset(words(" ".join(set(self._text.split()))))

    @cached_property
    def is_chinese(self) -> bool:
        """Whether most of its lines hold Chinese."""
        return 2 * sum(has_chinese(line.text) for line in self._lines) > len(self._lines)

    @cached_property
    def speakers(self) -> frozenset[str]:
        """Its speakers, as the lines name them."""
        return frozenset(line.speaker for line in self._lines if line.speaker)

    @cached_property
    def names(self) -> frozenset[str]:
        """The words that name its people."""
        return names_of_people(self._lines)

    @cached_property
    def recitations(self) -> RecitationIndex:
        """The index of its speeches. Narration is left out: it holds facts for replies to use."""
        return RecitationIndex(line.text for line in self._lines if line.speaker)

    @cached_property
    def _name_openings(self) -> set[tuple[str, ...]]:
        return {tuple(name[:2]) for name in self.names}

    @cached_property
    def _text(self) -> str:
        texts = (f"{line.speaker or ''} {line.text}" for line in self._lines)
        return "\n".join(map(fold_case_and_script, texts))

    @cached_property
    def _speeches_by_speaker(self) -> dict[str, list[str]]:
        speeches = defaultdict(list)
        for line in self._lines:
            if line.speaker and line.split == "train":
                speeches[line.speaker].append(line.text)
        return speeches


# A work's characters run one after another, so a worker needs few at a time.
@lru_cache(maxsize=4)
def work_index(script: SharedFile[Line]) -> WorkIndex:
    """Return the index of a script, which all its characters and recipes share."""
    return WorkIndex(script.read())
