"""The chain that runs the built-in filters, and then the user's, on one reply."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ...schemas.errors import BadInput
from ...schemas.filters import Filters
from ...schemas.records import Rejection
from ...schemas.section import function_name
from ..plugins import check_parameters, load_function
from .ai_self_disclosure import ai_identity
from .blocklist import Blocklist
from .copying import copied_example, echo, prompt_leak
from .draft import Draft, Filter
from .empty import empty
from .invented_name import invented_name
from .out_of_character import out_of_character
from .pasted_line import pasted_line
from .refusal import refusal
from .repeated_turn import repeated_turn
from .repetition import repetition
from .speaks_for_user import speaks_for_user
from .special_token import special_token
from .work_index import WorkIndex
from .wrong_addressee import wrong_addressee
from .wrong_language import wrong_language
from .wrong_speaker import third_person

# Nothing else can be wrong with a line that the character really says.
_FOR_REAL_LINES = ("empty", "blocklist")

_SourceFilter = Callable[[Draft, WorkIndex], Rejection | None]


class FilterChain:
    """A filter that runs all enabled filters in order, and returns the first rejection.

    `source_language` is the language of the source, for a character whose own is `other`. The
    filters that compare with the source run only if there is a `work`. With `may_quote`, they pass
    a reply that is wholly the work's, since a user's recipe may take its replies from there.
    `only_talk` is the recipe's trait.
    """

    def __init__(
        self,
        settings: Filters,
        custom: Sequence[Filter] = (),
        *,
        source_language: str | None = None,
        written_by_model: bool = True,
        work: WorkIndex | None = None,
        may_quote: bool = False,
        only_talk: bool = False,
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
            "repeated_turn": _repeats_history,
        }
        if only_talk:
            built_in["out_of_character"] = _breaks_character
        if work:
            source_filters: dict[str, _SourceFilter] = {
                "pasted_line": pasted_line,
                "wrong_addressee": wrong_addressee,
                "invented_name": invented_name,
            }
            for name, check in source_filters.items():
                built_in[name] = partial(_run_source_filter, check, work, may_quote)
        if not settings.blocklist:
            del built_in["blocklist"]
        self._built_in = [
            check
            for name, check in built_in.items()
            if name not in settings.off and (written_by_model or name in _FOR_REAL_LINES)
        ]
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
    filters = [load_function(reference, folder) for reference in settings.custom]
    for reference, function in zip(settings.custom, filters, strict=True):
        check_parameters(function, function_name(reference), "draft")
    return filters


def _breaks_character(draft: Draft) -> Rejection | None:
    rejection = out_of_character(draft)
    return rejection and Rejection("out_of_character", rejection.detail)


def _repeats_history(draft: Draft) -> Rejection | None:
    earlier = [turn["content"] for turn in draft.history if turn["role"] == "assistant"]
    return repeated_turn(draft, earlier) if earlier else None


def _run_source_filter(
    check: _SourceFilter, work: WorkIndex, may_quote: bool, draft: Draft
) -> Rejection | None:
    rejection = check(draft, work)
    return None if rejection and may_quote and work.contains(draft.reply) else rejection


def _run_custom_filter(check: Filter, draft: Draft) -> Rejection | None:
    result = check(draft)
    if result is None or isinstance(result, Rejection):
        return result
    name = getattr(check, "__name__", type(check).__name__)
    raise BadInput(
        f"the filter '{name}' returned {result!r}; "
        "return Rejection(reason) to reject a reply, or None to keep it"
    )
