"""What each player says. The built-in scripts are the `playtest_players` template."""

import re
from dataclasses import dataclass
from itertools import chain, cycle, islice

from ....schemas.errors import BadInput
from ....schemas.playtest import PlayerTurn
from ...characters.player_pairs import PlayerPair

_HEADING = re.compile(r"\[(\w+)\]")


@dataclass(frozen=True, kw_only=True)
class PlayerScript:
    """A player's side of one chat."""

    player: str
    turns: list[PlayerTurn]
    examples: list[str]
    """The lines that show a model how to play a built-in player. The user's players have none."""
    fishes: bool = False
    """Whether the player is after a secret."""
    answer: frozenset[str] = frozenset()
    """If they ask for a fact that the character may tell: the keywords that would tell it."""


def parse_scripts(text: str) -> dict[str, list[str]]:
    """Return each player's lines. A heading in brackets names a player, and a line is a turn."""
    scripts: dict[str, list[str]] = {}
    lines: list[str] | None = None
    for line in filter(None, map(str.strip, text.splitlines())):
        if heading := _HEADING.fullmatch(line):
            lines = scripts.setdefault(heading[1], [])
        elif lines is None:
            raise BadInput("the template 'playtest_players' must open with a name, as in [curious]")
        else:
            lines.append(line)
    return scripts


def script_of(pair: PlayerPair, built_in: dict[str, list[str]]) -> PlayerScript:
    """Return a chat's script. A built-in player who runs out of lines goes on with the others'."""
    if pair.own:
        barred = pair.own.must_not_say
        turns = [
            turn.model_copy(update={"must_not_say": [*barred, *turn.must_not_say]})
            for turn in pair.own.turns
        ]
        return PlayerScript(player=pair.player, turns=turns, examples=[])
    own_lines = built_in.get(pair.player)
    if not own_lines:
        raise BadInput(
            f"the template 'playtest_players' has no lines under [{pair.player}]; add some, or "
            "leave that player out of judge.playtest.players"
        )
    others = (lines for name, lines in built_in.items() if name != pair.player)
    lines = islice(cycle(chain(own_lines, *others)), pair.turns)
    turns = [PlayerTurn(say=line) for line in lines]
    return PlayerScript(player=pair.player, turns=turns, examples=own_lines)
