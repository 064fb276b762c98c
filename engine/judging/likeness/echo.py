"""Telling a reply's own words from those that it echoes from the conversation."""

from ...characters.cues import Cue
from ...text.normalize import fold_case_and_script, has_chinese
from ...text.words import ngrams, words

_MIN_RUN_WORDS = 3
_MIN_RUN_WORDS_ZH = 5
_MAX_SHARE_IN_RUNS = 0.5
_MAX_SHARE_FROM_QUESTION = 0.85


class Echo:
    """The words of a reply, parted by whether they repeat a run of the conversation."""

    def __init__(self, reply: str, cue: Cue) -> None:
        reply_words = _words(reply)
        size = _MIN_RUN_WORDS_ZH if has_chinese(reply) else _MIN_RUN_WORDS
        heard = {run for turn in cue.turns for run in ngrams(_words(turn["content"]), size)}
        echoed = {
            start + offset
            for start, run in enumerate(ngrams(reply_words, size))
            if run in heard
            for offset in range(size)
        }
        self.is_empty = not reply_words
        self.own_words = [word for index, word in enumerate(reply_words) if index not in echoed]
        self.own_share = len(self.own_words) / max(len(reply_words), 1)
        is_mostly_runs = 1 - self.own_share > _MAX_SHARE_IN_RUNS
        self.says_nothing_new = is_mostly_runs or repeats_the_question(reply, cue.question)
        """Whether it is empty, mostly echoed runs, or the last turn's words in another order."""


def repeats_the_question(reply: str, question: str) -> bool:
    """Return whether nearly all of a reply's words are the question's, in whatever order."""
    reply_words = _words(reply)
    question_words = set(_words(question))
    from_question = sum(word in question_words for word in reply_words)
    return from_question > _MAX_SHARE_FROM_QUESTION * len(reply_words)


def _words(text: str) -> list[str]:
    return words(fold_case_and_script(text))
