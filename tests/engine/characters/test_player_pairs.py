from collections import Counter

import pytest

from rolecast.engine.characters.player_pairs import pair_players
from rolecast.schemas.playtest import Player, Playtest
from rolecast.schemas.records import Character


def cast(size):
    return [Character(f"c{number}", f"Name{number}", "Work", "en") for number in range(size)]


@pytest.mark.parametrize("size", [1, 3, 4, 10, 25, 5000])
def test_chats_are_capped_and_spread_evenly_over_characters_and_players(size):
    pairs = pair_players(Playtest(), {}, cast(size))
    assert len(set(pairs)) == len(pairs) == min(40, 10 * size)
    by_player = Counter(pair.player for pair in pairs)
    by_character = Counter(pair.character for pair in pairs)
    assert (len(by_player), len(by_character)) == (10, min(size, 40))
    for counts in (by_player.values(), by_character.values()):
        assert max(counts) - min(counts) <= 1


def test_a_users_player_is_capped_unless_they_name_their_characters():
    players = {
        "anyone": Player(turns=["Hello"]),
        "named": Player(turns=["Hello"], characters=["Name97", "Name98", "Name99"]),
    }
    pairs = pair_players(
        Playtest(conversations=2, players=[], file="players.yaml"), players, cast(100)
    )
    assert Counter(pair.player for pair in pairs) == {"anyone": 2, "named": 3}
