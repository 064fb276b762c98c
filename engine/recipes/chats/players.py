"""The simulated players of `chats`: who they are, and which of their lines need no model.

A player is a motive and a manner from the `players` template, and owes nothing to the character's
profile. The playtests have other players, so that a student is never tested on those that it met.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import yaml
from pydantic import BaseModel, Field, ValidationError

from ....schemas.errors import BadInput
from ...text.language import SUPPORTED_LANGUAGES, primary_language
from ..interface import Role
from ..personas import Variety
from ..proportion import by_split

_TERSE = "terse"
_CHALLENGE_SHARE = 0.3


class _Motive(BaseModel):
    """What a player has come for, and their first words."""

    wants: str
    opens: str


class _Players(BaseModel):
    """The content of the `players` template."""

    motives: dict[str, _Motive] = Field(min_length=1)
    manners: dict[str, str] = Field(min_length=1)
    terse_lines: list[str] = []
    challenges: list[str] = []


@dataclass(frozen=True, slots=True)
class Player:
    """The player of one chat."""

    slot: str
    motive: str
    """The name of their motive, which is the same in every language."""
    manner: str
    wants: str
    speaks: str
    """With `wants`: the manner and the motive, as the model that plays them is told."""
    lines: Sequence[str | None]
    """What they say at each turn, or None where a model is to write it."""
    challenges: Sequence[str]
    """The lines, of any player, that try to draw the character out of their part."""


def players_for(role: Role, turns: int) -> Iterator[Player]:
    """Yield players without end. Each motive, manner and challenge comes once before it recurs."""
    players = _parse(role.text("players"))
    motives = sorted(players.motives, key=lambda motive: role.draw("motive", motive))
    motives = list(by_split(role, "chats", motives, group_of_motive))
    manners = _shuffled_rounds(role, "manner", list(players.manners))
    challenges = _shuffled_rounds(role, "challenge", players.challenges)
    has_lines = primary_language(role.character.language) in SUPPORTED_LANGUAGES
    # A few dozen openings would be all that a large cast ever heard.
    shares_openings = not Variety.of(role).shuffled
    for visit in count():
        for motive, manner in zip(motives, manners, strict=False):
            slot = f"{motive}.{visit}"
            lines: list[str | None] = [None] * turns
            if has_lines:
                opening = players.motives[motive].opens if visit == 0 and shares_openings else None
                usual = players.terse_lines if manner == _TERSE else []
                lines = [opening, *_later_lines(role, slot, usual, challenges, turns - 1)]
            wants = players.motives[motive].wants
            speaks = players.manners[manner]
            yield Player(slot, motive, manner, wants, speaks, lines, players.challenges)


def group_of_motive(motive: str) -> str:
    """Return the group of the chats whose player has this motive."""
    return f"player.{motive}"


def _shuffled_rounds(role: Role, kind: str, items: list[str]) -> Iterator[str]:
    """Yield the items again and again, each time in another order."""
    for number in count() if items else ():
        yield from sorted(items, key=lambda item: role.draw(kind, number, item))


def _later_lines(
    role: Role, slot: str, usual: list[str], challenges: Iterator[str], turns: int
) -> Iterator[str | None]:
    """Every chat has its share of challenges. Left to chance, a few chats might have none."""
    usual_lines = iter(sorted(usual, key=lambda line: role.draw("player", slot, line)))
    shuffled_turns = sorted(range(turns), key=lambda turn: role.draw("challenge", slot, turn))
    challenged_turns = shuffled_turns[: round(turns * _CHALLENGE_SHARE)]
    for turn in range(turns):
        challenge = next(challenges, None) if turn in challenged_turns else None
        yield challenge or next(usual_lines, None)


@lru_cache(maxsize=8)
def _parse(text: str) -> _Players:
    try:
        # This loader reads every value as text, so a player may say "no".
        return _Players.model_validate(yaml.load(text, yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise BadInput(f"the template 'players' must give YAML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "the top level"
        raise BadInput(f"the template 'players', at {key}: {first['msg']}") from None
