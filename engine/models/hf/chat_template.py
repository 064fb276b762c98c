"""Turning messages into token ids with any stock chat template.

Decoding and training both tokenise here, so a student is prompted exactly as it was trained.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, takewhile
from typing import TYPE_CHECKING, Any

from jinja2 import TemplateError

from ....schemas.records import Message
from ..messages import fold_system_turn

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

# Template families spell the switch differently, and each ignores the other's.
NO_THINKING = {"enable_thinking": False, "thinking": False}
# A message's text that is easy to find again in what a template renders.
_MARKER = "rolecastprobe"
_OPEN_REASONING = re.compile(r"<(?P<tag>(?:\w+:)?(?:think|thinking|thought))>\s*\Z")


def prompt_ids(tokenizer: "PreTrainedTokenizerBase", messages: Sequence[Message]) -> list[int]:
    """Tokenise a conversation, followed by the header of the assistant's next turn."""
    return chat_ids(tokenizer, messages, add_generation_prompt=True)


def chat_ids(
    tokenizer: "PreTrainedTokenizerBase",
    messages: Sequence[Message],
    add_generation_prompt: bool = False,
) -> list[int]:
    """Tokenise a conversation. A control token inside a message stays plain text.

    Raises `jinja2.TemplateError` if the template refuses it even with alternating turns.
    """
    turns: Any = _in_accepted_order(tokenizer, list(messages))
    ids: Any = tokenizer.apply_chat_template(
        turns,
        add_generation_prompt=add_generation_prompt,
        sanitize_control_tokens=True,
        return_dict=False,
        **NO_THINKING,  # pyright: ignore[reportArgumentType]
    )
    return ids


def reply_ids(
    tokenizer: "PreTrainedTokenizerBase",
    messages: Sequence[Message],
    prompt: list[int],
    stop_ids: frozenset[int],
) -> list[int]:
    """Tokenise the last message as it follows `prompt`, up to and including its stop token."""
    conversation = chat_ids(tokenizer, messages)
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(prompt, conversation, strict=False))
    start = len(list(shared))
    rest = conversation[start:]
    stop_positions = [position for position, token in enumerate(rest) if token in stop_ids]
    if stop_positions and start == len(prompt):
        return rest[: stop_positions[0] + 1]
    # The finished turn opens otherwise than the prompt does, or the template never closes it.
    text_ids = tokenizer.encode(
        messages[-1]["content"], add_special_tokens=False, split_special_tokens=True
    )
    stop_id = rest[stop_positions[-1]] if stop_positions else min(stop_ids)
    return [*text_ids, stop_id]


def open_reasoning_tag(tokenizer: "PreTrainedTokenizerBase") -> str | None:
    """Return the name of the tag, such as `think`, that the template's prompts leave open."""
    prompt = _render(tokenizer, [Message(role="user", content="Hello.")], is_prompt=True)
    opened = _OPEN_REASONING.search(prompt)
    return opened["tag"] if opened else None


def close_open_reasoning(tokenizer: "PreTrainedTokenizerBase") -> None:
    """Extend a template whose prompts end in an open `<think>`, so that they close it too.

    Such a template has no switch for reasoning, and a student would learn to answer inside the tag.
    """
    if tag := open_reasoning_tag(tokenizer):
        closing = "{{ '\\n</" + tag + ">\\n\\n' }}"
        template = tokenizer.get_chat_template().removesuffix("\n")
        tokenizer.chat_template = (
            f"{template}{{% if add_generation_prompt %}}{closing}{{% endif %}}"
        )


def end_of_turn_ids(
    tokenizer: "PreTrainedTokenizerBase", model: "PreTrainedModel | None" = None
) -> frozenset[int]:
    """Return the tokens that end a reply: the template's, the tokenizer's and the model's."""
    generation_config = getattr(model, "generation_config", None)
    model_eos = getattr(generation_config, "eos_token_id", None)
    ids: list[Any] = list(model_eos) if isinstance(model_eos, list | tuple) else [model_eos]
    ids += [tokenizer.eos_token_id, _template_end_token(tokenizer)]
    return frozenset(token for token in ids if token is not None)


def _template_end_token(tokenizer: "PreTrainedTokenizerBase") -> int | None:
    """Find the control token that the template writes after a reply. It is often not EOS."""
    turns = [Message(role="user", content="Hello."), Message(role="assistant", content=_MARKER)]
    _, _, after_reply = _render(tokenizer, turns).rpartition(_MARKER)
    ids = tokenizer.encode(after_reply.strip(), add_special_tokens=False)
    if ids and ids[0] in tokenizer.added_tokens_decoder:
        return ids[0]
    return None


def _in_accepted_order(tokenizer: "PreTrainedTokenizerBase", turns: list[Message]) -> list[Message]:
    """Rewrite a chat only as far as its template needs, as when the character speaks first."""
    template = tokenizer.get_chat_template()

    def accepts(chat: list[Message]) -> bool:
        roles = tuple(turn["role"] for turn in chat)
        if roles and roles[-1] != "assistant":
            # Some templates drop a system turn only once a reply follows.
            roles += ("assistant",)
        return _keeps_turns(tokenizer, template, roles)

    if accepts(turns):
        return turns
    turns = _without_system_role(turns)
    return turns if accepts(turns) else _in_alternation(turns)


@lru_cache(maxsize=1024)
def _keeps_turns(
    tokenizer: "PreTrainedTokenizerBase", _template: str, roles: tuple[Any, ...]
) -> bool:
    """Return whether the template writes every turn of such a chat, and of its last prompt.

    The template is an argument only to key the cache, since a tokenizer's can be replaced.
    """
    chat = [Message(role=role, content=f"{_MARKER}{number}.") for number, role in enumerate(roles)]
    for turns in (chat[:-1] or chat, chat):
        try:
            text = _render(tokenizer, turns)
        except TemplateError:
            return False
        if not all(turn["content"] in text for turn in turns):
            return False
    return True


def _render(tokenizer: Any, messages: list[Message], is_prompt: bool = False) -> str:
    return tokenizer.apply_chat_template(
        messages, tokenize=False, add_generation_prompt=is_prompt, **NO_THINKING
    )


def _in_alternation(turns: list[Message]) -> list[Message]:
    """Join the neighbouring turns of one role, and let the user begin, if only with no words."""
    joined = [
        Message(role=same[0]["role"], content="\n\n".join(turn["content"] for turn in same))
        for same in (list(group) for _, group in groupby(turns, key=lambda turn: turn["role"]))
    ]
    if joined and joined[0]["role"] == "user":
        return joined
    return [Message(role="user", content=""), *joined]


def _without_system_role(messages: list[Message]) -> list[Message]:
    """Move the opening system turns into a user turn, and make a later one the user's, in place."""
    opening = takewhile(lambda message: message["role"] == "system", messages)
    system_texts = [message["content"] for message in opening]
    turns = [
        Message(role="user", content=message["content"]) if message["role"] == "system" else message
        for message in messages[len(system_texts) :]
    ]
    if not system_texts:
        return turns
    system_text = "\n\n".join(system_texts)
    if not turns:
        return [Message(role="user", content=system_text)]
    return fold_system_turn([Message(role="system", content=system_text), *turns])
