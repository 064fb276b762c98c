"""How likely each person is to speak each turn of a conversation, given all of its clues.

This is a hidden Markov model whose state is the speaker and the one who is spoken to. Mostly the
two change places. Its weights are set by hand, and nothing is learnt from labels.
"""

from dataclasses import dataclass

import numpy as np

_NEW_LISTENER_SHARE = 0.06


@dataclass(frozen=True)
class TurnWeights:
    """What the text says of one turn. Each array has a weight for each person."""

    presence: np.ndarray
    """Who is likely to be there. It sums to 1."""
    speaker: np.ndarray
    listener: np.ndarray
    same_speaker: float
    """The chance that the last speaker goes on."""
    newcomer: float
    """The chance that a reply comes from someone who was not spoken to."""
    fresh_start: float
    """The chance that the turn has nothing to do with the last."""


def turn_probabilities(turns: list[TurnWeights]) -> list[np.ndarray]:
    """Return each turn's probabilities, (speaker, listener), by the forward-backward algorithm."""
    size = len(turns[0].presence)
    state = np.full((size, size), 1 / size**2)
    forward = []
    for turn in turns:
        state = _normalised(_advance(state, turn) * _evidence(turn))
        forward.append(state)
    later = np.ones((size, size))
    probabilities = []
    for turn, state in zip(reversed(turns), reversed(forward), strict=True):
        probabilities.append(_normalised(state * later))
        later = _normalised(_retreat(later * _evidence(turn), turn))
    return probabilities[::-1]


def _evidence(turn: TurnWeights) -> np.ndarray:
    weights = np.outer(turn.speaker, turn.listener)
    np.fill_diagonal(weights, 0)
    return weights


def _advance(state: np.ndarray, turn: TurnWeights) -> np.ndarray:
    """Carry the last turn's probabilities over to this one."""
    presence = turn.presence
    reply = (
        (1 - turn.newcomer - _NEW_LISTENER_SHARE) * state.T
        + turn.newcomer * np.outer(presence, state.sum(axis=1))
        + _NEW_LISTENER_SHARE * np.outer(state.sum(axis=0), presence)
    )
    continued = turn.same_speaker * state + (1 - turn.same_speaker) * reply
    return turn.fresh_start * np.outer(presence, presence) + (1 - turn.fresh_start) * continued


def _retreat(later: np.ndarray, turn: TurnWeights) -> np.ndarray:
    """Carry the evidence of this and later turns back to the last: the transpose of `_advance`."""
    presence = turn.presence
    reply = (
        (1 - turn.newcomer - _NEW_LISTENER_SHARE) * later.T
        + turn.newcomer * (presence @ later)[:, None]
        + _NEW_LISTENER_SHARE * (later @ presence)[None, :]
    )
    continued = turn.same_speaker * later + (1 - turn.same_speaker) * reply
    return turn.fresh_start * (presence @ later @ presence) + (1 - turn.fresh_start) * continued


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum()
