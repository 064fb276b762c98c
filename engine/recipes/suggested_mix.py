"""The recipes that suit a cast and its teacher, and the samples that each character gets."""

from statistics import median

from ...schemas.models import ModelSpec
from ...schemas.recipe_options import (
    ChatsOptions,
    ContextInstructOptions,
    RoleGptOptions,
    ScenesOptions,
)
from ...schemas.records import Character
from ..cast.roster import Roster

# For each recipe that needs no script: its samples in a small cast, and the fewest in a large one.
_SAMPLES_OF_A_CARD = {"role_gpt": (40, 3), "chats": (10, 1), "context_instruct": (20, 0)}
_SMALL_CAST = 25
_WRITTEN_TURNS_A_REAL_LINE = 0.5
_FEWEST_CHATS = 5


def suggested_mix(
    roster: Roster, cast: list[Character], teacher: ModelSpec | None
) -> dict[str, int]:
    """Return each recipe's samples, for some of the roster's characters."""
    if roster.has_only_cards:
        return _mix_for_cards(len(cast), teacher)
    speeches = [0 if roster.card(character) else character.speeches for character in cast]
    may_be_translated = any(roster.spec(character).language for character in cast)
    mix = {"scenes": ScenesOptions().samples} if any(speeches) else {}
    mix["chats"] = _chats_beside(median(speeches or [0]), teacher)
    if may_be_translated or not all(speeches):
        # Whoever has no scenes learns the voice and the facts from the teacher.
        mix["role_gpt"] = RoleGptOptions().samples
        mix["context_instruct"] = ContextInstructOptions().samples
    return mix


def _mix_for_cards(cast_size: int, teacher: ModelSpec | None) -> dict[str, int]:
    """A larger cast gets fewer each, so that a first run stays cheap."""
    share = min(_SMALL_CAST / cast_size, 1)
    samples = {
        name: max(round(most * share), fewest)
        for name, (most, fewest) in _SAMPLES_OF_A_CARD.items()
    }
    if teacher and teacher.is_small:
        samples["chats"] = min(samples["chats"], _FEWEST_CHATS)
    return {name: count for name, count in samples.items() if count}


def _chats_beside(speeches: float, teacher: ModelSpec | None) -> int:
    """The teacher's turns must not outnumber the real ones, least of all a small teacher's."""
    if teacher and teacher.is_small:
        return _FEWEST_CHATS
    usual = ChatsOptions()
    chats = round(speeches * _WRITTEN_TURNS_A_REAL_LINE / usual.turns)
    return min(max(chats, _FEWEST_CHATS), usual.samples)
