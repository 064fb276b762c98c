"""Telling from a conversation's text who replies in it, and whether they are to play a machine."""

import re

from ..cast.machines import describes_a_machine

_NAME_WORD = r"[A-ZÀ-Þ](?:[\w-]|['’](?!s\b))*(?:(?<=\b[MDS][rt])\.|(?<=Mrs)\.)?"
# `Dr. Vane`, `Keeper of the Weir`. After `of` alone comes a place or a work.
_NAME = rf"{_NAME_WORD}(?: (?:of the |the |de |van |von )?{_NAME_WORD}){{0,5}}"
_PLAY_THE_ROLE = (
    r"(?:role|part|persona|character|shoes|identity) of|(?:role-?play|act|speak|respond)(?:ing)? as"
    r"|act like|(?:play|portray|embody|impersonat)(?:e|ing)?|pretend(?:ing)? to be"
)
_CASTS_A_NAME = re.compile(
    rf"\b(?i:you are(?: now)?|you['’]re|your name is|{_PLAY_THE_ROLE}) [\"“*]{{0,2}}"
    rf"(?!(?:NOT|AI|An?|The|I)\b)(?P<name>{_NAME})"
    rf"|^(?P<owner>{_NAME})['’]s (?i:persona)"
    r"|(?:你(?:现在|現在)?是|扮演)(?:《[^《》]+》[中里裡]的)?(?!一)"
    r"(?P<chinese>[^\W的]{2,6})(?=[，。！,.\n]|$)"
)
# `Wenna: Two pence.`
_REPLY_LABEL = re.compile(r"\**([^\W_a-z][\w .'’-]{0,40}?)\**[:：]")
# At a sentence's start, so that "Never act as an AI" is no such request.
_REQUEST_TO_PLAY = (
    r"(?:^|[.!?\n] ?)(?:please |i want you to |you will )?"
    r"(?:(?:role-?play|act|speak) as|play(?: the (?:role|part) of)?|pretend to be"
    r"|(?:pretend|imagine)(?: that)? you(?: are|'re){also}) (?P<role>[^.!?\n]+)"
    r"|(?:^|[。！，])请?你?(?:扮演|假装你是{also_zh})(?P<role_zh>[^。！？]+)"
)
_ROLE_IN_QUESTION = re.compile(_REQUEST_TO_PLAY.format(also="", also_zh=""), re.IGNORECASE)
# From a user, "You are a robot" is a taunt. In a system prompt it is the role.
_ROLE_IN_SYSTEM_PROMPT = re.compile(
    _REQUEST_TO_PLAY.format(also="|you are|you're", also_zh="|你是"), re.IGNORECASE
)
_CHAT_ASSISTANT = re.compile(r"assistant|language model|chat ?bot|助[手理]|模型", re.IGNORECASE)
_SEARCHED_CHARS = 600


def infer_replier(system: str, replies: list[str]) -> str:
    """Return the name that the system prompt gives the model, or "" if it gives none.

    A label on all the replies counts too, if the prompt has that name.
    """
    opening = system[:_SEARCHED_CHARS]
    cast = _CASTS_A_NAME.search(opening)
    name = (cast["name"] or cast["owner"] or cast["chinese"]) if cast else ""
    labels = {label[1] if (label := _REPLY_LABEL.match(reply)) else "" for reply in replies}
    label = labels.pop() if len(labels) == 1 else ""
    # Only a label can show that "Keeper of Keys" is all one name.
    return label if label.startswith(name) and label in opening else name


def asks_for_a_machine(system: str, first_question: str) -> bool:
    """Tell whether a row asks for a character who is a machine, and not for a chat assistant."""
    requests = [
        *_ROLE_IN_SYSTEM_PROMPT.finditer(system[:_SEARCHED_CHARS]),
        *_ROLE_IN_QUESTION.finditer(first_question[:_SEARCHED_CHARS]),
    ]
    roles = (
        f"You are {match['role']}" if match["role"] else match["role_zh"] for match in requests
    )
    return any(describes_a_machine(role) and not _CHAT_ASSISTANT.search(role) for role in roles)
