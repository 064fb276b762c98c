"""Weighing the clues of each turn in a conversation, for each person who may be there."""

import re
from collections import Counter

import numpy as np

from .english_tags import Mention
from .english_turns import Turn
from .known_speakers import KnownSpeakers
from .paragraphs import NARRATOR
from .turn_taking import TurnWeights

STRANGERS = {"a man": "he", "a woman": "she"}
"""These stand for anyone whom no tag names, so that the nearest name need not get their words."""

_ELDER = re.compile(r"\b(?:mother|mam+a|wife|aunt|lady|ladyship|father|papa|husband|uncle)$")
_ELDERS_TITLE = re.compile(r"(?:Mrs?|Lady|Sir|Lord|Aunt|Uncle|Mother|Father|Madame?)\b")

_MAX_PEOPLE = 10
_BASE_PRESENCE = 0.05
_STRANGER_PRESENCE = 0.15
_TURNS_TO_HALVE_A_TAG = 6
_CHARS_TO_HALVE_CONTINUITY = 500
# Each is how many times likelier a clue makes someone.
_RULED_OUT = 0.001
_UNLIKELY = 0.05
_LESS_LIKELY = 0.3
_LIKELY = 4
_VERY_LIKELY = 20


class ConversationClues:
    """One conversation's people, and the weights that each turn's clues give them.

    `nicknames` says whom a phrase or a form of address means, where the book has shown it.
    """

    def __init__(
        self, turns: list[Turn], speakers: KnownSpeakers, nicknames: dict[Mention, str]
    ) -> None:
        self._turns = turns
        self._speakers = speakers
        self._nicknames = nicknames
        self.people = [*self._choose_people(), *STRANGERS]
        self._pronouns = [STRANGERS.get(each) or speakers.pronoun_of(each) for each in self.people]
        self._is_stranger = np.array([person in STRANGERS for person in self.people])

    def weights(self) -> list[TurnWeights]:
        """Return the weights of each turn."""
        presences = self._presence()
        return [
            TurnWeights(
                presence=presences[index],
                speaker=self._speaker_weights(turn),
                listener=self._listener_weights(turn),
                same_speaker=_chance_of_same_speaker(turn),
                newcomer=_chance_of_newcomer(turn),
                fresh_start=_chance_of_fresh_start(turn) if index else 1,
            )
            for index, turn in enumerate(self._turns)
        ]

    def _person(self, mention: Mention) -> str | None:
        return self._speakers.person_of(mention) or self._nicknames.get(mention)

    def _shown_present(self, turn: Turn) -> list[str]:
        return list(filter(None, map(self._person, [turn.tag, *turn.addressed])))

    def _choose_people(self) -> list[str]:
        present = dict.fromkeys(each for turn in self._turns for each in self._shown_present(turn))
        named: Counter[str] = Counter()
        for turn in self._turns:
            named.update(turn.mentions)
        others = [person for person, _ in named.most_common() if person not in present]
        return [*present, *others[: max(0, _MAX_PEOPLE - len(present))]]

    def _presence(self) -> np.ndarray:
        """Return how likely each is to be there, (turn, person), by the tags and names nearby."""
        turns = self._turns
        tagged = np.array([self._marks([turn.tag]) for turn in turns])
        addressed = np.array([self._marks(turn.addressed) for turn in turns])
        named = np.array([[turn.mentions.get(each, 0) for each in self.people] for turn in turns])
        places = np.arange(len(turns))
        nearness = 0.5 ** (abs(places[:, None] - places) / _TURNS_TO_HALVE_A_TAG)
        counts = np.array([self._speakers.tag_counts[person] for person in self.people])
        talkativeness = np.sqrt((counts + 1) / (counts.max() + 1))
        presence = np.sqrt(nearness @ (tagged + addressed * talkativeness))
        presence += (named + _BASE_PRESENCE) * talkativeness
        presence[:, self._is_stranger] = _STRANGER_PRESENCE
        return presence / presence.sum(axis=1, keepdims=True)

    def _marks(self, mentions: list[Mention]) -> list[bool]:
        meant = set(map(self._person, mentions))
        return [person in meant for person in self.people]

    def _speaker_weights(self, turn: Turn) -> np.ndarray:
        tag = turn.tag
        if person := self._speakers.person_of(tag):
            return self._favour(person, 1 / _RULED_OUT**2)
        weights = self._fit(tag, _VERY_LIKELY)
        if self._speakers.is_stranger(tag):
            weights *= np.where(self._is_stranger, 1, _RULED_OUT**2)
        elif tag.name or (tag.phrase or "").startswith("the "):
            weights *= np.where(self._is_stranger, _VERY_LIKELY, 1)
        if turn.actor:
            # An action after the words is as often the listener's.
            opens_paragraph = turn.paragraphs[0].quotes[0].start > 0
            weights *= self._fit(turn.actor, _VERY_LIKELY) ** (1 if opens_paragraph else 0.5)
        if turn.antecedent:
            weights *= self._antecedent_weights(turn.antecedent)
        if subject := self._last_subject(turn):
            weights *= self._favour(subject, _LESS_LIKELY if turn.follows_silence else _LIKELY)
        # People do not call themselves by name.
        for person in [*turn.talked_about, *map(self._person, turn.addressed)]:
            weights *= self._favour(person, _UNLIKELY)
        return weights

    def _antecedent_weights(self, antecedent: Mention) -> np.ndarray:
        if person := self._person(antecedent):
            return self._favour(person, 1 / _RULED_OUT)
        return np.where(self._is_stranger, 1, _RULED_OUT)

    def _listener_weights(self, turn: Turn) -> np.ndarray:
        weights = np.ones(len(self.people))
        for mention in turn.addressed[-2:]:
            if self._person(mention) or mention.pronoun:
                weights *= np.maximum(self._fit(mention, _VERY_LIKELY), _UNLIKELY)
        for person in turn.talked_about:
            weights *= self._favour(person, _LESS_LIKELY)
        return weights

    def _last_subject(self, turn: Turn) -> str | None:
        """Return the last one whom the narration was about, of those who fit the tag."""
        pronoun = turn.tag.pronoun or (turn.actor and turn.actor.pronoun)
        people = filter(None, map(self._person, reversed(turn.subjects)))
        return next((each for each in people if self._speakers.fits_pronoun(each, pronoun)), None)

    def _fit(self, mention: Mention, weight: float) -> np.ndarray:
        """Weigh each person by how well a mention fits them. One whom it names gets `weight`."""
        weights = self._favour(self._person(mention), weight)
        if mention.pronoun in ("he", "she"):
            fits = {mention.pronoun: 1, None: _LESS_LIKELY}
            weights *= [fits.get(pronoun, _RULED_OUT) for pronoun in self._pronouns]
        if mention.pronoun or mention.phrase:
            weights *= self._favour(NARRATOR, _RULED_OUT)
        if _ELDER.search(mention.phrase or ""):
            is_elder = [bool(_ELDERS_TITLE.match(person)) for person in self.people]
            weights *= np.where(is_elder | self._is_stranger, _LIKELY, 1)
        return weights

    def _favour(self, person: str | None, weight: float) -> np.ndarray:
        return np.array([weight if each == person else 1.0 for each in self.people])


def _chance_of_same_speaker(turn: Turn) -> float:
    if turn.tag.continues or turn.follows_silence:
        return 0.75
    return 0.35 if turn.narration else 0.01


def _chance_of_newcomer(turn: Turn) -> float:
    """An author who brings in a third speaker mostly says so."""
    return 0.25 if turn.narration or any(turn.tags) else 0.07


def _chance_of_fresh_start(turn: Turn) -> float:
    return 1 - 0.995 * 0.5 ** (len(turn.narration) / _CHARS_TO_HALVE_CONTINUITY)
