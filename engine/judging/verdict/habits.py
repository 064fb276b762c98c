"""Finding a candidate's bad habits in its replies."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....schemas.records import Character
from ...filters.draft import Draft
from ...filters.repetition import repetition
from ...text.normalize import normalize
from ...text.words import ngrams
from ..likeness.echo import repeats_the_question
from ..playtest.faults import find_break
from .replies import JudgedReply

_MAX_SHORT_WORDS = 2
_MAX_SHORT_WORDS_ZH = 3
_PHRASE_WORDS = 3
_PHRASE_WORDS_ZH = 4
# A phrase is a stock phrase if this many of the replies have it, and this share of them.
_MIN_STOCK_REPLIES = 3
_MIN_STOCK_SHARE = 0.15
# A true catchphrase leaves most of a reply to other words.
_MIN_SHARE_IN_STOCK_PHRASES = 0.6
# Up to about this share of a real character's speeches are a word or two.
_NATURAL_SHARE_SHORT = 0.1

_Phrase = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Habit:
    """A kind of bad reply."""

    description: str
    """What the candidate does, to follow "it"."""
    advice: str
    says_nothing: bool = False
    """Whether such a reply is no answer at all, though it may score well."""


_MORE_VARIETY = "train on more kinds of conversation, such as `scenes` and `chats`"
EMPTY = Habit(
    "says nothing",
    "check that the model's chat template fits, and that its replies are not all thought",
    says_nothing=True,
)
SHORT = Habit(
    "answers in a word or two",
    "ask for fuller replies in the character's `style`",
    says_nothing=True,
)
ECHO = Habit("says back what it was told", _MORE_VARIETY, says_nothing=True)
STOCK = Habit(
    "says the same thing whatever it is asked",
    "look at the report's overused phrases, and train on more varied samples",
    says_nothing=True,
)
RECITES = Habit("recites lines of the source", "train for fewer `epochs`", says_nothing=True)
LOOPS = Habit(
    "loops within a reply", "train on more samples, or take a larger model", says_nothing=True
)
BREAKS = Habit("drops the character", "add samples of the `chats` and `protective` recipes")
SPEAKS_FOR_USER = Habit("speaks or acts for the player", "add samples of the `chats` recipe")
REPEATS = Habit("repeats itself in a chat", "add samples of the `chats` recipe, with more `turns`")
RUNS_ON = Habit(
    "runs on until it is cut off",
    "ask for shorter replies in the character's `style`, or raise `judge.sampling.max_tokens`",
)
_HABITS_BY_METRIC = {
    "copied": RECITES,
    "breaks": BREAKS,
    "speaks_for_user": SPEAKS_FOR_USER,
    "repeats": REPEATS,
}


@dataclass(frozen=True, slots=True)
class ReviewedReply:
    """A reply with the habits that it shows, of which the gravest comes first."""

    reply: JudgedReply
    habits: Sequence[Habit]

    @property
    def says_nothing(self) -> bool:
        """Whether it is no answer at all."""
        return any(habit.says_nothing for habit in self.habits)


def review_replies(
    replies: Sequence[JudgedReply], characters: Mapping[str, Character]
) -> list[ReviewedReply]:
    """Find the habits in one candidate's replies."""
    by_character = defaultdict(list)
    for reply in replies:
        by_character[reply.character_id].append(reply)
    stock = {
        sample_id
        for some in (replies, *by_character.values())
        for sample_id in _stock_replies(some)
    }
    return [
        ReviewedReply(
            reply, list(_habits(reply, characters[reply.character_id], reply.sample_id in stock))
        )
        for reply in replies
    ]


def flaw_weights(replies: Sequence[ReviewedReply]) -> NDArray[np.float64]:
    """Return how far each of a candidate's replies counts against it, from 0 to 1.

    Short replies count only beyond their natural share. The token cap is the user's doing.
    """
    short = sum(SHORT in each.habits for each in replies)
    excess_short = max(0, short - _NATURAL_SHARE_SHORT * len(replies))
    weights = {SHORT: excess_short / max(short, 1), RUNS_ON: 0.0}
    return np.array(
        [max((weights.get(habit, 1.0) for habit in each.habits), default=0.0) for each in replies]
    )


def _habits(reply: JudgedReply, character: Character, is_stock: bool) -> Iterator[Habit]:
    text = normalize(reply.text)
    if not text.words:
        yield EMPTY
        return
    draft = Draft(character, "judge", reply.question, reply.text)
    is_short = len(text.words) <= (_MAX_SHORT_WORDS_ZH if text.chinese else _MAX_SHORT_WORDS)
    if is_short:
        yield SHORT
    elif repetition(draft):
        yield LOOPS
    elif repeats_the_question(reply.text, reply.question):
        yield ECHO
    elif is_stock:
        yield STOCK
    yield from (habit for metric, habit in _HABITS_BY_METRIC.items() if metric in reply.flagged)
    if reply.kind != "playtest" and find_break(draft):
        yield BREAKS
    if reply.truncated:
        yield RUNS_ON


def _stock_replies(replies: Sequence[JudgedReply]) -> Iterator[str]:
    """Yield the ids of the replies that were given twice, or are made of phrases that many have."""
    phrases = {reply.sample_id: _phrases(reply.text) for reply in replies}
    counts = Counter(phrase for some in phrases.values() for phrase in set(some))
    min_count = max(_MIN_STOCK_REPLIES, _MIN_STOCK_SHARE * len(replies))
    copies = Counter(tuple(some) for some in phrases.values())
    for sample_id, some in phrases.items():
        stock = sum(counts[phrase] >= min_count for phrase in some)
        is_mostly_stock = stock >= _MIN_SHARE_IN_STOCK_PHRASES * len(some)
        if some and (is_mostly_stock or copies[tuple(some)] > 1):
            yield sample_id


def _phrases(text: str) -> list[_Phrase]:
    reply = normalize(text)
    size = _PHRASE_WORDS_ZH if reply.chinese else _PHRASE_WORDS
    return list(ngrams(reply.words, size))
