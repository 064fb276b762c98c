"""A chat template that prompts a student as training did, in any program.

Training switches reasoning off, and rewrites a chat that the stock template would refuse. Other
programs only render the template, so it must do both itself.
"""

from pathlib import Path
from typing import Any

from jinja2 import TemplateError

from ...schemas.records import Message
from ..models.hf.chat_template import NO_THINKING, prompt_ids

_ALTERNATE_TURNS = Path(__file__).with_name("alternate_turns.jinja")


def standalone_template(tokenizer: Any, opens_with_space: bool = False) -> str:
    """Return the tokenizer's template, after what makes it write the prompts of training.

    `opens_with_space` writes the space that the tokenizer puts before a prompt by itself.
    """
    template = tokenizer.get_chat_template()
    preamble = [f"{{%- set {switch} = false -%}}" for switch in NO_THINKING if switch in template]
    has_system_role = _writes_as_in_training(tokenizer, "system", "user", "assistant")
    takes_any_order = _writes_as_in_training(tokenizer, "system", "assistant", "user", "user")
    if not (has_system_role and takes_any_order):
        preamble.append(f"{{%- set has_system_role = {str(has_system_role).lower()} -%}}")
        preamble.append(_ALTERNATE_TURNS.read_text(encoding="utf-8").strip())
    if opens_with_space:
        preamble.append("{{- ' ' -}}")
    return "\n".join([*preamble, template])


def _writes_as_in_training(tokenizer: Any, *roles: Any) -> bool:
    """Return whether the stock template takes a chat of these roles without its being rewritten."""
    chat = [Message(role=role, content=f"Turn {number}.") for number, role in enumerate(roles)]
    try:
        stock_ids = tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_dict=False, **NO_THINKING
        )
    except TemplateError:
        return False
    return stock_ids == prompt_ids(tokenizer, chat)
