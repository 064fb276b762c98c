"""Ollama Modelfiles that prompt an exported model as training did."""

import re
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from jinja2 import TemplateError

from ...schemas.records import Message
from ..text.special_tokens import escape_special_tokens
from .standalone_template import standalone_template

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

TRIPLE_QUOTES = '"""'
"""They enclose a long value in a Modelfile, which has no way to escape them."""
_PLACEHOLDER = "rolecastprobe"
# Text that would open an action in a Go template, or end the Modelfile's quotes.
_TEMPLATE_SYNTAX = re.compile(r'\{\{|\{$|"""')


@dataclass(frozen=True)
class OllamaSettings:
    """What all of a model's Modelfiles have in common."""

    weights: str
    """Their path from the Modelfile's folder."""
    template: str | None
    stop_tokens: list[str]
    context_length: int


def render_modelfile(settings: OllamaSettings, system_prompt: str) -> str:
    """Return the text of a Modelfile."""
    lines = [f"FROM {settings.weights}"]
    if settings.template:
        lines.append(f"TEMPLATE {TRIPLE_QUOTES}{settings.template}{TRIPLE_QUOTES}")
    lines += [f'PARAMETER stop "{token}"' for token in settings.stop_tokens]
    lines.append(f"PARAMETER num_ctx {settings.context_length}")
    if system_prompt:
        quotable = escape_special_tokens(system_prompt).replace(TRIPLE_QUOTES, "'''")
        lines.append(f"SYSTEM {TRIPLE_QUOTES}{quotable}{TRIPLE_QUOTES}")
    return "\n".join(lines) + "\n"


def go_template(tokenizer: "PreTrainedTokenizerBase", opens_with_space: bool = False) -> str | None:
    """Translate the chat template to Go's template language, which Ollama uses.

    It renders a few chats to see what stands between the turns, and returns None if the template
    does more than put fixed text there.
    """
    exchange = ["user", "assistant"]
    try:
        template = standalone_template(tokenizer, opens_with_space)
        separators = partial(_separators, tokenizer, template)
        one_question = separators("user")
        two_questions = separators(*exchange, "user")
        three_questions = separators(*exchange, *exchange, "user")
        greeted = separators("assistant", "user")
    except TemplateError:
        return None
    if len(two_questions) != 5 or len(greeted) != 4:
        return None
    prefix, before_question, before_reply, after_reply, generation_prompt = two_questions
    before_greeting = greeted[1]
    if one_question != [prefix, before_question, generation_prompt]:
        return None
    if three_questions != [*two_questions[:-1], before_reply, after_reply, generation_prompt]:
        return None
    if any(_TEMPLATE_SYNTAX.search(separator) for separator in [*two_questions, before_greeting]):
        return None
    # If the tokenizer adds a BOS token, Ollama adds it too, so the template must not.
    if tokenizer.bos_token and tokenizer.encode("a")[0] == tokenizer.bos_token_id:
        prefix = prefix.removeprefix(str(tokenizer.bos_token))

    is_first = 'eq $last "system"'
    return "".join(
        [
            prefix + '{{ .System }}{{ $last := "system" }}{{ range .Messages }}',
            '{{ if eq .Role "user" }}' + _either(is_first, before_question, after_reply),
            "{{ .Content }}{{ $last = .Role }}",
            '{{ else if eq .Role "assistant" }}' + _either(is_first, before_greeting, before_reply),
            "{{ .Content }}{{ $last = .Role }}",
            "{{ end }}{{ end }}",
            # A chat that ends in the character's turn asks for the rest of that turn.
            '{{ if ne $last "assistant" }}' + generation_prompt + "{{ end }}",
        ]
    )


def _either(condition: str, if_true: str, if_false: str) -> str:
    return "{{ if " + condition + " }}" + if_true + "{{ else }}" + if_false + "{{ end }}"


def _separators(tokenizer: Any, template: str, *roles: str) -> list[str]:
    """Return the text that the template puts around a system prompt and turns of these roles."""
    chat = [Message(role=role, content=_PLACEHOLDER) for role in ("system", *roles)]
    prompt = tokenizer.apply_chat_template(
        chat, chat_template=template, add_generation_prompt=True, tokenize=False
    )
    return prompt.split(_PLACEHOLDER)
