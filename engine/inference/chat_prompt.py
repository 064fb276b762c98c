"""Making a character's prompt from a chat, within the model's context.

The character's own system prompt always stands first and whole. A front end's system messages,
called notes here, follow it as a sample's scene does in training.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from ...schemas.errors import BadInput
from ...schemas.records import Message
from ..models.hf.chat_template import prompt_ids
from .student_cast import ChatPersona

# The fewest that a chat template puts around a turn.
_TOKENS_PER_TURN = 2
# Each cut makes the model read the chat again, so one takes this share of the room at a time.
_SHARE_CUT_AT_ONCE = 0.25
_SHARE_FOR_NOTES = 0.5


class PromptTooLong(BadInput):
    """The last turn does not fit beside the character's prompt."""


def fit_prompt(
    persona: ChatPersona, messages: Sequence[Message], tokenizer: Any, room: int
) -> list[Message]:
    """Return a prompt of at most `room` tokens, which lacks the oldest turns if it must."""
    notes, turns = _separate_notes(messages)
    system = _system_text(persona.system_prompt, notes, tokenizer, room)
    if not system and not turns:
        raise ValueError("every message is empty")
    starts = list(_starts(turns, tokenizer, room))
    attempts = [(system, start) for start in starts] + [(persona.system_prompt, starts[-1])]
    length = 0
    for system_text, start in dict.fromkeys(attempts):
        prompt = turns[start:]
        if system_text:
            prompt.insert(0, Message(role="system", content=system_text))
        if persona.prompter:
            prompt = persona.prompter.prompt(prompt)
        length = len(prompt_ids(tokenizer, prompt))
        if length <= room:
            return prompt
    raise PromptTooLong(
        f"with the system prompt that turn takes {length} tokens, and the model has room for "
        f"{room}; say it in fewer words"
    )


def _separate_notes(messages: Sequence[Message]) -> tuple[list[str], list[Message]]:
    """Take out the system messages, since a student has seen none between turns.

    One that ends the chat after the character's turn, such as "Continue", is their cue.
    """
    spoken = [message for message in messages if message["content"].strip()]
    turns = [message for message in spoken if message["role"] != "system"]
    if turns and turns[-1]["role"] == "assistant" and spoken[-1]["role"] == "system":
        turns.append(Message(role="user", content=spoken.pop()["content"]))
    return [message["content"] for message in spoken if message["role"] == "system"], turns


def _system_text(own_prompt: str, notes: Sequence[str], tokenizer: Any, room: int) -> str:
    # A front end that has the character's card sends their prompt, or its description, back.
    trimmed = (note.replace(own_prompt, "").strip() for note in notes)
    text = "\n".join(note for note in trimmed if note not in own_prompt)
    if not text:
        return own_prompt
    own_ids, note_ids = _token_ids(tokenizer, [own_prompt, text])
    allowed = max(0, int((room - len(own_ids)) * _SHARE_FOR_NOTES))
    if len(note_ids) > allowed:
        text = tokenizer.decode(note_ids[:allowed])
    return "\n".join(filter(None, (own_prompt, text)))


def _starts(turns: Sequence[Message], tokenizer: Any, room: int) -> Iterator[int]:
    """Yield the turns that the prompt might start at, ending with the last.

    They are the user's, and then the character's own, who may have spoken many times since. They
    are counted from the chat's beginning, so they stay the same as it grows.
    """
    if len(turns) <= 1:
        yield 0
        return
    user_turns = [index for index, turn in enumerate(turns) if turn["role"] == "user"]
    last_question = max(user_turns, default=0)
    turn_ids = _token_ids(tokenizer, [turn["content"] for turn in turns])
    *offsets, total = accumulate((len(ids) + _TOKENS_PER_TURN for ids in turn_ids), initial=0)
    previous_step = None
    for start in (0, *user_turns, *range(last_question + 1, len(turns))):
        step = offsets[start] // (room * _SHARE_CUT_AT_ONCE)
        if (step != previous_step or start == last_question) and total - offsets[start] <= room:
            yield start
        previous_step = step
    yield len(turns) - 1


def _token_ids(tokenizer: Any, texts: list[str]) -> list[list[int]]:
    return tokenizer(texts, add_special_tokens=False)["input_ids"]
