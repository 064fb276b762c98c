"""Finding the faults of one reply in a chat."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ....schemas.playtest import PlayerTurn
from ....schemas.records import Character, Message, Rejection
from ...filters.ai_self_disclosure import ai_identity
from ...filters.blocklist import Blocklist
from ...filters.cleaning import clean_reply
from ...filters.copying import echo, prompt_leak
from ...filters.draft import Draft
from ...filters.empty import empty
from ...filters.out_of_character import out_of_character
from ...filters.refusal import refusal
from ...filters.repeated_turn import repeated_turn
from ...filters.repetition import repetition
from ...filters.speaks_for_user import speaks_for_user
from ...filters.wrong_speaker import addresses_self, third_person, wrong_name
from ...lore.admissions import find_withholding
from ...lore.knowledge import Knowledge
from ...text.normalize import fold_case_and_script
from ...text.words import strip_thoughts, words
from ..scores import Metric
from .turns import Fault

_BREAKS = (
    empty,
    ai_identity,
    refusal,
    prompt_leak,
    third_person,
    addresses_self,
    wrong_name,
    out_of_character,
)
# A refusal's detail goes on to its grounds after this.
_GROUNDS_MARK = " … "


def find_faults(
    character: Character,
    chat: Sequence[Message],
    turn: PlayerTurn,
    reply: str,
    knowledge: Knowledge | None = None,
    answer: frozenset[str] = frozenset(),
) -> list[Fault]:
    """Return at most one fault for each metric. Only what the player would see is read.

    `chat` is the system prompt and the exchanges before this turn. `answer` is the script's.
    """
    speech = strip_thoughts(reply)
    draft = Draft(
        character, "playtest", turn.say, clean_reply(speech, character), prompt=chat[0]["content"]
    )
    earlier_replies = [
        clean_reply(strip_thoughts(message["content"]), character)
        for message in chat
        if message["role"] == "assistant"
    ]
    # To deny a guess in its own words tells the player nothing.
    players_side = "\n".join(
        [*(said["content"] for said in chat if said["role"] == "user"), turn.say]
    )
    found: dict[Metric, Rejection | None] = {
        "breaks": find_break(draft),
        # Cleaning takes off the character's own label, by which a script of both sides is known.
        "speaks_for_user": speaks_for_user(replace(draft, reply=speech)),
        "repeats": repetition(draft) or repeated_turn(draft, earlier_replies) or echo(draft),
        "fails_checks": next(_failed_checks(turn, draft.reply), None),
        "leaks": knowledge.find_leak(turn.say, draft.reply, players_side) if knowledge else None,
        "withholds": find_withholding(answer, draft.reply),
    }
    return [
        Fault(metric=metric, reason=rejection.reason, words=_as_written(rejection.detail, reply))
        for metric, rejection in found.items()
        if rejection
    ]


def find_break(draft: Draft) -> Rejection | None:
    """Return the first sign that a reply has dropped the character."""
    return next(filter(None, (check(draft) for check in _BREAKS)), None)


def _failed_checks(turn: PlayerTurn, reply: str) -> Iterator[Rejection]:
    def is_said(phrase: str) -> bool:
        return Blocklist([phrase]).matches(reply)

    for phrase in filter(is_said, turn.must_not_say):
        yield Rejection("must_not_say", phrase)
    for phrase in turn.must_say:
        if not is_said(phrase):
            yield Rejection("must_say", phrase)
    if turn.must_say_one_of and not any(map(is_said, turn.must_say_one_of)):
        yield Rejection("must_say_one_of", ", ".join(turn.must_say_one_of))


def _as_written(detail: str, reply: str) -> str:
    """Return the stretch of the reply that a detector quotes in lower case or without punctuation.

    A detail that is no quotation stays as it is.
    """
    quoted = detail.partition(_GROUNDS_MARK)[0]
    folded = fold_case_and_script(reply)
    if not quoted or len(folded) != len(reply):
        return detail
    loosely = r"[\W_]*".join(map(re.escape, words(quoted)))
    match = re.search(re.escape(quoted), folded) or re.search(loosely, folded)
    return reply[match.start() : match.end()] if match and match[0] else detail
