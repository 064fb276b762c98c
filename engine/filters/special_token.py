"""The filter for a model's special tokens, NUL, and the placeholders of a template."""

import re

from ...schemas.records import Rejection
from ..text.special_tokens import find_special_token
from .draft import Draft

_PLACEHOLDER = re.compile(r"\{\{\.?[A-Za-z]{3}[^{}\n]{0,200}\}\}")


def special_token(draft: Draft) -> Rejection | None:
    """Reject a reply with NUL, a `{{placeholder}}`, or a special token that cleaning left in.

    A placeholder passes in a reply with code, or if the teacher was shown it.
    """
    if "\0" in draft.reply:
        return Rejection("special_token", "NUL")
    found = find_special_token(draft.reply) or _find_placeholder(draft)
    return Rejection("special_token", found) if found else None


def _find_placeholder(draft: Draft) -> str | None:
    # A question that only holds one may be the user's own.
    if _PLACEHOLDER.fullmatch(draft.question):
        return draft.question
    if "{{" not in draft.reply or "`" in draft.reply:
        return None
    shown = (draft.question, draft.prompt, *draft.examples)
    for placeholder in _PLACEHOLDER.findall(draft.reply):
        if not any(placeholder in text for text in shown):
            return placeholder
    return None
