"""What the filters look up in a work's lines. A process builds each part once, on first use."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache

from ...schemas.records import Line
from ..store.shared_file import SharedFile
from ..text.normalize import fold_case_and_script
from ..text.words import words


class WorkIndex:
    """The speeches, words and names of one work."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines

    def speeches_of(self, speaker: str) -> Sequence[str]:
        """Return all that a speaker says."""
        return self._speeches_by_speaker.get(speaker, ())

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """Every word of the work, as `normalize` gives it."""
        vocabulary: set[str] = set()
        for line in self._lines:
            vocabulary.update(words(fold_case_and_script(f"{line.speaker or ''} {line.text}")))
        return frozenset(vocabulary)

    @cached_property
    def _speeches_by_speaker(self) -> dict[str, list[str]]:
        speeches = defaultdict(list)
        for line in self._lines:
            if line.speaker:
                speeches[line.speaker].append(line.text)
        return speeches


# A work's characters run one after another, so a worker needs few at a time.
@lru_cache(maxsize=4)
def work_index(script: SharedFile[Line]) -> WorkIndex:
    """Return the index of a script, which all its characters and recipes share."""
    return WorkIndex(script.read())
