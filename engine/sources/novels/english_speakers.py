"""Attributing the quotations of an English novel, by speech tags, pronouns and turn-taking."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .english_clues import STRANGERS, ConversationClues
from .english_tags import Mention, speech_tag
from .english_turns import Turn, find_conversations
from .known_speakers import KnownSpeakers
from .paragraphs import Paragraph
from .turn_taking import turn_probabilities

# A speaker must be twice as likely as all the others together.
_MIN_PROBABILITY = 2 / 3
_MIN_NICKNAME_USES = 3
_MIN_NICKNAME_SHARE = 0.5


def attribute_english(book: list[Paragraph]) -> None:
    """Give each quotation its speaker, where a tag names one or the other clues agree on one."""
    tags_by_paragraph = [
        [speech_tag(paragraph, index) for index in range(len(paragraph.quotes))]
        for paragraph in book
    ]
    speakers = KnownSpeakers(book, [tag for tags in tags_by_paragraph for tag in tags if tag])
    conversations = find_conversations(book, tags_by_paragraph, speakers)
    # A first reading shows who is called "Odie" or "her mother", which helps the second.
    nicknames = _learn_nicknames(_guess_turns(conversations, speakers, nicknames={}))
    for guess in _guess_turns(conversations, speakers, nicknames):
        speaker = speakers.name_of(guess.turn.tag)
        if not speaker and guess.speaker_probability >= _MIN_PROBABILITY:
            speaker = guess.speaker
        _attribute_turn(guess.turn, speaker, speakers)


class _Guess(NamedTuple):
    """The likeliest speaker and listener of a turn. None is someone whom no tag names."""

    turn: Turn
    speaker: str | None
    speaker_probability: float
    listener: str | None


def _guess_turns(
    conversations: list[list[Turn]], speakers: KnownSpeakers, nicknames: dict[Mention, str]
) -> Iterator[_Guess]:
    for turns in conversations:
        clues = ConversationClues(turns, speakers, nicknames)
        people = [None if person in STRANGERS else person for person in clues.people]
        for turn, pairs in zip(turns, turn_probabilities(clues.weights()), strict=True):
            as_speaker = pairs.sum(axis=1)
            listener = people[np.argmax(pairs.sum(axis=0))]
            yield _Guess(turn, people[np.argmax(as_speaker)], as_speaker.max(), listener)


def _learn_nicknames(guesses: Iterator[_Guess]) -> dict[Mention, str]:
    """Find the phrases and forms of address that mostly stand for one person."""
    uses: dict[Mention, Counter[str | None]] = defaultdict(Counter)
    for guess in guesses:
        if guess.turn.tag.phrase:
            uses[guess.turn.tag][guess.speaker] += 1
        for mention in guess.turn.addressed:
            if mention.name:
                uses[mention][guess.listener] += 1
    nicknames = {}
    for mention, counts in uses.items():
        [(person, count)] = counts.most_common(1)
        if person and count >= _MIN_NICKNAME_USES and count > _MIN_NICKNAME_SHARE * counts.total():
            nicknames[mention] = person
    return nicknames


def _attribute_turn(turn: Turn, speaker: str | None, speakers: KnownSpeakers) -> None:
    """Give a turn's quotations to its speaker, until a tag points to someone else."""
    first, *later = turn.paragraphs
    for quote, tag in zip(first.quotes, turn.tags, strict=True):
        if name := speakers.name_of(tag):
            speaker = name
        elif tag and tag is not turn.tag and not speakers.fits_pronoun(speaker, tag.pronoun):
            speaker = None
        quote.speaker = speaker
    for paragraph in later:
        for quote in paragraph.quotes:
            quote.speaker = speaker
