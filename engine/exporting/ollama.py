"""Ollama Modelfiles that prompt a merged model as training did."""

import re
from typing import TYPE_CHECKING

from jinja2 import TemplateError

from ...schemas.records import Message
from ..models.hf.chat_template import prompt_ids
from ..text.special_tokens import escape_special_tokens

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

TRIPLE_QUOTES = '"""'
"""They enclose a long value in a Modelfile, which has no way to escape them."""
_PLACEHOLDER = "rolecastprobe"
# Text that would open an action in a Go template, or end the Modelfile's quotes.
_TEMPLATE_SYNTAX = re.compile(r'\{\{|\{$|"""')


def render_modelfile(
    template: str | None, stop_tokens: list[str], system_prompt: str, context_length: int
) -> str:
    """Return the text of a Modelfile for the weights in the same folder."""
    lines = ["FROM ."]
    if template:
        lines.append(f"TEMPLATE {TRIPLE_QUOTES}{template}{TRIPLE_QUOTES}")
    lines += [f'PARAMETER stop "{token}"' for token in stop_tokens]
    lines.append(f"PARAMETER num_ctx {context_length}")
    if system_prompt:
        quotable = escape_special_tokens(system_prompt).replace(TRIPLE_QUOTES, "'''")
        lines.append(f"SYSTEM {TRIPLE_QUOTES}{quotable}{TRIPLE_QUOTES}")
    return "\n".join(lines) + "\n"


def go_template(tokenizer: "PreTrainedTokenizerBase") -> str | None:
    """Translate the chat template to Go's template language, which Ollama uses.

    It renders chats of one, two and three questions to see what stands between the turns, and
    returns None if the template does more than put fixed text there.
    """
    try:
        one_question = _separators(tokenizer, questions=1)
        two_questions = _separators(tokenizer, questions=2)
        three_questions = _separators(tokenizer, questions=3)
    except TemplateError:
        return None
    if len(two_questions) != 5:
        return None
    prefix, after_system, after_user, after_reply, generation_prompt = two_questions
    exchange = [after_user, after_reply]
    if one_question != [prefix, after_system, generation_prompt]:
        return None
    if three_questions != [prefix, after_system, *exchange, *exchange, generation_prompt]:
        return None
    if any(_TEMPLATE_SYNTAX.search(separator) for separator in two_questions):
        return None
    # If the tokenizer adds a BOS token, Ollama adds it too, so the template must not.
    if tokenizer.bos_token and tokenizer.encode("a")[0] == tokenizer.bos_token_id:
        prefix = prefix.removeprefix(str(tokenizer.bos_token))

    if_last_turn = "{{ if eq (len (slice $.Messages $i)) 1 }}"
    system_turn = prefix + "{{ .System }}" + after_system
    end_of_user_turn = if_last_turn + generation_prompt + "{{ else }}" + after_user + "{{ end }}"
    return "".join(
        [
            system_turn,
            "{{ range $i, $turn := .Messages }}",
            '{{ if eq .Role "user" }}{{ .Content }}' + end_of_user_turn,
            '{{ else if eq .Role "assistant" }}{{ .Content }}' + after_reply,
            "{{ end }}{{ end }}",
        ]
    )


def _separators(tokenizer: "PreTrainedTokenizerBase", questions: int) -> list[str]:
    """Return the text that the chat template puts before, between and after a prompt's turns."""
    earlier_exchanges = ["user", "assistant"] * (questions - 1)
    roles = ["system", *earlier_exchanges, "user"]
    ids = prompt_ids(tokenizer, [Message(role=role, content=_PLACEHOLDER) for role in roles])
    return str(tokenizer.decode(ids, clean_up_tokenization_spaces=False)).split(_PLACEHOLDER)
