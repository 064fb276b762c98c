"""The chain that runs the built-in filters, and then the user's, on one reply."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...schemas.errors import BadInput
from ...schemas.recipes import Filters
from ...schemas.records import Rejection
from ..plugins import check_parameters, load_function
from .ai_self_disclosure import ai_identity
from .blocklist import Blocklist
from .copying import copied_example, echo, prompt_leak
from .draft import Draft, Filter
from .empty import empty
from .refusal import refusal
from .repetition import repetition
from .speaks_for_user import speaks_for_user
from .special_token import special_token
from .wrong_language import wrong_language
from .wrong_speaker import third_person


class FilterChain:
    """A filter that runs all enabled filters in order, and returns the first rejection.

    `source_language` is the language of the source, for a character whose own is `other`.
    """

    def __init__(
        self,
        settings: Filters,
        custom: Sequence[Filter] = (),
        *,
        source_language: str | None = None,
        written_by_model: bool = True,
    ) -> None:
        built_in: dict[str, Filter] = {
            "empty": empty,
            "refusal": refusal,
            "ai_identity": ai_identity,
            "repetition": repetition,
            "wrong_language": partial(wrong_language, source_language=source_language),
            "blocklist": Blocklist(settings.blocklist),
            "speaks_for_user": speaks_for_user,
            "special_token": special_token,
            "third_person": third_person,
            "prompt_leak": prompt_leak,
            "copied_example": copied_example,
            "echo": echo,
        }
        if not settings.blocklist:
            del built_in["blocklist"]
        if not written_by_model:
            del built_in["special_token"]
        self._built_in = [check for name, check in built_in.items() if name not in settings.off]
        self._custom = list(custom)

    def __call__(self, draft: Draft) -> Rejection | None:
        for check in self._built_in:
            rejection = check(draft)
            if rejection:
                return rejection
        for check in self._custom:
            rejection = _run_custom_filter(check, draft)
            if rejection:
                return rejection
        return None


def custom_filters(settings: Filters, folder: Path) -> list[Filter]:
    """Load the user's filters and check their signatures. File names are relative to `folder`."""
    filters = {reference: load_function(reference, folder) for reference in settings.custom}
    for reference, function in filters.items():
        check_parameters(function, reference, "draft")
    return list(filters.values())


def _run_custom_filter(check: Filter, draft: Draft) -> Rejection | None:
    result = check(draft)
    if result is None or isinstance(result, Rejection):
        return result
    name = getattr(check, "__name__", type(check).__name__)
    raise BadInput(
        f"the filter '{name}' returned {result!r}; "
        "return Rejection(reason) to reject a reply, or None to keep it"
    )
