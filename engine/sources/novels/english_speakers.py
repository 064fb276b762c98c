"""Attributing the quotations of an English novel, by speech tags, pronouns and turn-taking."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .asides import split_asides
from .english_clues import STRANGERS, ConversationClues
from .english_tags import Mention, speech_tag
from .english_turns import Tags, Turn, find_conversations
from .known_speakers import KnownSpeakers
from .paragraphs import Paragraph
from .turn_taking import turn_probabilities

# A speaker must be twice as likely as all the others together.
_MIN_PROBABILITY = 2 / 3
_MIN_NICKNAME_USES = 3
_MIN_NICKNAME_SHARE = 0.5


def attribute_english(book: list[Paragraph]) -> None:
    """Give each quotation its speaker, where a tag names one or the other clues agree on one."""
    parts = [split_asides(paragraph) for paragraph in book]
    main_text = [main for main, _ in parts]
    asides = [aside for _, asides in parts for aside in asides]
    main_tags = [_speech_tags(paragraph) for paragraph in main_text]
    aside_tags = [_speech_tags(aside) for aside in asides]
    speakers = KnownSpeakers(book, [tag for tags in main_tags + aside_tags for tag in tags if tag])
    for aside, tags in zip(asides, aside_tags, strict=True):
        _attribute_paragraph(aside, tags, None, None, speakers)
    conversations = find_conversations(main_text, main_tags, speakers)
    # A first reading shows who is called "Odie" or "her mother", which helps the second.
    nicknames = _learn_nicknames(_guess_turns(conversations, speakers, nicknames={}))
    for guess in _guess_turns(conversations, speakers, nicknames):
        speaker = speakers.name_of(guess.turn.tag)
        if not speaker and guess.speaker_probability >= _MIN_PROBABILITY:
            speaker = guess.speaker
        _attribute_turn(guess.turn, speaker, speakers)


def _speech_tags(paragraph: Paragraph) -> Tags:
    return [speech_tag(paragraph, index) for index in range(len(paragraph.quotes))]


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
    first, *later = turn.paragraphs
    _attribute_paragraph(first, turn.tags, turn.tag, speaker, speakers)
    for paragraph in later:
        for quote in paragraph.quotes:
            quote.speaker = first.quotes[-1].speaker


def _attribute_paragraph(
    paragraph: Paragraph,
    tags: Tags,
    own_tag: Mention | None,
    speaker: str | None,
    speakers: KnownSpeakers,
) -> None:
    """Give the quotations to a speaker, until a tag other than their own points to someone else."""
    for quote, tag in zip(paragraph.quotes, tags, strict=True):
        if name := speakers.name_of(tag):
            speaker = name
        elif tag and tag != own_tag and _is_someone_else(tag, speaker, speakers):
            speaker = None
        quote.speaker = speaker


def _is_someone_else(tag: Mention, speaker: str | None, speakers: KnownSpeakers) -> bool:
    if tag.phrase or speakers.is_stranger(tag):
        return True
    return not speakers.fits_pronoun(speaker, tag.pronoun)
