"""The filter for replies that hold a model's special token, or NUL."""

from ...schemas.records import Rejection
from ..text.special_tokens import find_special_token
from .draft import Draft


def special_token(draft: Draft) -> Rejection | None:
    """Reject a reply with NUL, or with a special token that cleaning could not cut off."""
    if "\0" in draft.reply:
        return Rejection("special_token", "NUL")
    token = find_special_token(draft.reply)
    return Rejection("special_token", token) if token else None
