"""The playtests as chats, with the candidates side by side and their faults marked."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from ..judging.judge_results import JudgeResults
from ..judging.playtest.turns import Fault
from ..judging.withdrawal import current_playtests
from ..store.output import Output
from .real_lines import shown_candidates
from .truncate import MAX_NAME_BYTES, json_size, truncate
from .withheld import Withheld

_MAX_BYTES = 2_000_000
_MAX_PLAYTESTS = 400
_MAX_TURN_BYTES = 1200
_MAX_FAULT_BYTES = 200
_PLAYTEST_KEY = ("character_id", "player")


@dataclass(frozen=True)
class ShownTurn:
    """What the player said, and the reply with its faults. A failed request has an `error`."""

    message: str
    reply: str
    faults: list[Fault]
    error: str | None


@dataclass(frozen=True)
class ShownPlaytest:
    """One player's chats with a character, by candidate."""

    character: str
    player: str
    chats: list[tuple[str, list[ShownTurn]]]


@dataclass(frozen=True)
class ShownPlaytests:
    """The playtests that the page has room for, and the number that were played."""

    playtests: list[ShownPlaytest]
    total: int


def playtest_chats(output: Output, results: JudgeResults, withheld: Withheld) -> ShownPlaytests:
    """Return the playtests in the table's order, without any that the user has struck out."""
    names = shown_candidates(results)
    turns = current_playtests(output, results).filter(pl.col("candidate").is_in(names))
    played = turns.select(_PLAYTEST_KEY).unique(maintain_order=True).collect()
    first = played.head(_MAX_PLAYTESTS).lazy()
    rows = turns.join(first, on=_PLAYTEST_KEY, how="semi", maintain_order="left").collect()
    shown = []
    room = _MAX_BYTES
    for playtest in rows.partition_by(_PLAYTEST_KEY, maintain_order=True):
        if any(map(withheld.is_in_text, [*playtest["message"], *playtest["reply"]])):
            continue
        character_id, player = playtest.select(_PLAYTEST_KEY).row(0)
        chats = [(name, list(_shown_turns(playtest.filter(candidate=name)))) for name in names]
        entry = ShownPlaytest(
            character=truncate(results.characters.get(character_id), MAX_NAME_BYTES),
            player=truncate(player, MAX_NAME_BYTES),
            chats=[(name, chat) for name, chat in chats if chat],
        )
        room -= json_size(entry)
        if room < 0:
            break
        shown.append(entry)
    return ShownPlaytests(shown, len(played))


def _shown_turns(chat: pl.DataFrame) -> Iterator[ShownTurn]:
    for row in chat.sort("turn").iter_rows(named=True):
        faults: list[Fault] = [
            fault | {"words": truncate(fault["words"], _MAX_FAULT_BYTES)}
            for fault in row["faults"] or ()
        ]
        yield ShownTurn(
            message=truncate(row["message"], _MAX_TURN_BYTES),
            reply=truncate(row["reply"], _MAX_TURN_BYTES),
            faults=faults,
            error=row["error"],
        )
