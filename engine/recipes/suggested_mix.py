"""The recipes that suit a cast, and the samples that each character gets of them."""

from statistics import median

from ...schemas.recipe_options import (
    ChatsOptions,
    ContextInstructOptions,
    RoleGptOptions,
    ScenesOptions,
)
from ...schemas.records import Character

# For each recipe that needs no script: its samples in a small cast, and the fewest in a large one.
_SAMPLES_OF_A_CARD = {"role_gpt": (40, 3), "chats": (10, 1), "context_instruct": (20, 0)}
_SMALL_CAST = 25
_WRITTEN_TURNS_A_REAL_LINE = 0.5
_FEWEST_CHATS = 5


def samples_for_cards(cast_size: int) -> dict[str, int]:
    """Return the mix for a cast with no script.

    A larger cast gets fewer each, so that a first run stays cheap.
    """
    share = min(_SMALL_CAST / cast_size, 1)
    samples = {
        name: max(round(most * share), fewest)
        for name, (most, fewest) in _SAMPLES_OF_A_CARD.items()
    }
    return {name: count for name, count in samples.items() if count}


def samples_for_script(cast: list[Character]) -> dict[str, int]:
    """Return the mix for the parts of a script, a novel or a biography.

    The voice comes from the real scenes. A small part gets few chats, lest the teacher's turns
    outnumber its own.
    """
    speeches = median([character.speeches for character in cast] or [0])
    usual_chats = ChatsOptions()
    chats = round(speeches * _WRITTEN_TURNS_A_REAL_LINE / usual_chats.turns)
    scenes = {"scenes": ScenesOptions().samples} if speeches else {}
    return scenes | {
        "chats": min(max(chats, _FEWEST_CHATS), usual_chats.samples),
        "role_gpt": RoleGptOptions().samples,
        "context_instruct": ContextInstructOptions().samples,
    }
