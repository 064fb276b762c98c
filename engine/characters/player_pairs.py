"""Reading the user's players, and choosing which player chats with which character."""

from collections.abc import Iterator, Sequence
from itertools import islice
from math import lcm
from pathlib import Path
from typing import NamedTuple

from ...schemas.errors import BadInput
from ...schemas.playtest import Player, PlayerFile, Playtest
from ...schemas.records import Character
from ..name_lookup import matches_character, unknown_name_error
from ..text.language import primary_language
from ..text.yaml_file import YamlFile

_REMEDY = "It should hold players: {NAME: {turns: [Hello, {say: Your name, must_say: Tex}]}}"


class PlayerPair(NamedTuple):
    """A character and the player who chats with them. `own` is None for a built-in player."""

    character: Character
    player: str
    own: Player | None
    turns: int


def read_players(spec: Playtest, cast: Sequence[Character] | None = None) -> dict[str, Player]:
    """Return the user's players by name. With `cast`, each must have someone in it to talk to."""
    if not spec.file:
        return {}
    file = YamlFile(Path(spec.file), "file of players", _REMEDY)
    if not isinstance(file.data, dict) or "players" not in file.data:
        raise BadInput(f"{spec.file}: no key 'players'. {_REMEDY}")
    players = file.validate(PlayerFile).players
    if cast is not None:
        for name, player in players.items():
            _check_partners(player, cast, f"{spec.file}: players.{name}")
    return players


def pair_players(
    spec: Playtest, own_players: dict[str, Player], characters: Sequence[Character]
) -> list[PlayerPair]:
    """Choose the chats. Where the limit does not reach everyone, earlier characters go first.

    A higher limit only adds chats. A player who names their characters chats with all of them.
    """
    built_in = _spread(characters, list(dict.fromkeys(spec.players)))
    pairs = [
        PlayerPair(character, name, None, spec.turns)
        for character, name in islice(built_in, spec.conversations)
    ]
    for_everyone = [name for name, player in own_players.items() if not player.characters]
    for name, player in own_players.items():
        partners = [character for character in characters if _talks_to(player, character)]
        if not player.characters:
            partners = partners[: max(1, spec.conversations // len(for_everyone))]
        pairs += [PlayerPair(character, name, player, len(player.turns)) for character in partners]
    return pairs


def _check_partners(player: Player, cast: Sequence[Character], where: str) -> None:
    for wanted in player.characters:
        if not any(matches_character(character, wanted) for character in cast):
            known = [character.name for character in cast]
            raise unknown_name_error(where, "character", wanted, known)
    if player.language and not any(_talks_to(player, character) for character in cast):
        spoken = ", ".join(sorted({character.language for character in cast}))
        raise BadInput(
            f"{where}: none of their characters speaks '{player.language}'; "
            f"the cast speaks {spoken}"
        )


def _spread(
    characters: Sequence[Character], players: Sequence[str]
) -> Iterator[tuple[Character, str]]:
    """Yield every pair once, in an order whose every prefix is even over both lists."""
    period = lcm(len(characters), len(players))
    for index in range(len(characters) * len(players)):
        # After a period both lists are back at their starts, so the players shift by one.
        shift = index // period
        yield characters[index % len(characters)], players[(index + shift) % len(players)]


def _talks_to(player: Player, character: Character) -> bool:
    if player.language and primary_language(player.language) != primary_language(
        character.language
    ):
        return False
    named = (matches_character(character, name) for name in player.characters)
    return not player.characters or any(named)
