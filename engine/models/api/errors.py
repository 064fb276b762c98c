"""Classifying a provider's error by what it means for the run.

The status alone misleads: a 429 can be permanent, a 402 transient and a 200 a failure. Codes in
the body decide where there are any; many servers send only prose, so that is read too.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from ...text.words import replace_surrogates
from .rate_limit_headers import retry_after_seconds


class FailureCause(Enum):
    """Why a request failed."""

    RATE_LIMIT = auto()
    """It passed a rate limit: slow down and send it again."""
    TRANSIENT = auto()
    """The server or the network failed, and may not next time."""
    TIMEOUT = auto()
    """No response arrived within the model's `timeout`."""
    TOO_LONG = auto()
    """The prompt exceeds the context."""
    OVER_TOKEN_LIMIT = auto()
    """The request alone exceeds the tokens that the account may use in a minute."""
    FILTERED = auto()
    """The provider's content filter refused the prompt."""
    INVALID = auto()
    """It was refused as written, for a parameter or for a reason that is not known."""
    NO_CREDIT = auto()
    """The account's credit or daily allowance is spent."""
    KEY = auto()
    """The API key is missing or wrong."""
    MODEL = auto()
    """The endpoint has no such model."""
    URL = auto()
    """Nothing serves chat completions at this URL."""


@dataclass(frozen=True, slots=True)
class Failure:
    """One failed attempt at a request."""

    cause: FailureCause
    message: str
    retry_after: float | None = None
    """The wait that the provider asks for, in seconds."""
    maybe_billed: bool = False
    param: str = ""
    """The field of the body that the provider blames, if it names one."""


REJECT_REASONS = {
    FailureCause.TOO_LONG: "too_long",
    FailureCause.OVER_TOKEN_LIMIT: "over_token_limit",
    FailureCause.FILTERED: "filtered",
}
"""The causes that would meet the same request again in this run, and the reject reason of each."""
SETUP_CAUSES = (FailureCause.KEY, FailureCause.MODEL, FailureCause.URL)
"""The causes that mean a mistake in the job's setup, unless some request has already succeeded."""
MAX_RETRY_AFTER_SECONDS = 900
"""A longer Retry-After means a daily or monthly allowance, which a run does not wait for."""

_MAX_MESSAGE_LENGTH = 400
_MAX_PAGE_LENGTH = 4000
_SEARCHED_FIELDS = ("code", "type", "message", "details", "metadata")
_GATEWAY_TIMEOUT_STATUSES = (504, 524)
_TRANSIENT_4XX_STATUSES = (408, 409, 425, 498, 499)

_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credit|funds)|credit[_ ]balance|spend(ing)?[_ ]limit"
    r"|usage[_ ]limit|billing_(hard_limit|not_active)|key limit exceeded|budget.{0,20}exceeded"
)
_DAILY_LIMIT = re.compile(r"per[-_ ]?day|daily")
_TOO_LONG = re.compile(
    r"context[_ ](length|size|window)|(prompt|input|request|message)s?[_ ](is |are )?too[_ ]"
    r"(long|large)|maximum model length|input (token count|length).{0,40}exceed|string_above_max"
    r"|inputs\W+(tokens \+|must have less than)|reduce the length of the messages"
)
_CLEARLY_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size_error|maximum context length is"
)
"""What is believed even of a 5xx. A server whose cache is full for now also speaks of context."""
_CAP_TOO_HIGH = re.compile(r"max_(completion_)?tokens\W+must be less than")
"""Groq's refusal of the output cap, which goes on to mention the context window."""
_OUTPUT_CAP = re.compile(r"max[_ ]?(completion|output|new)?[_ ]?tokens", re.IGNORECASE)
_TOKENS_PER_MINUTE = re.compile(r"tokens per min|\btpm\b")
_OUTPUT_CAP_REACHED = re.compile(
    r"could not finish the message because max_tokens|max completion tokens reached"
)
_FILTERED = re.compile(
    r"content[_ ](filter|policy|management|exists risk)|moderation|flagged|prohibited_content"
    r"|invalid_prompt|data_inspection_failed"
)
_INVALID_KEY = re.compile(
    r"(invalid|incorrect)[_ ](x-)?api[-_ ]key|api[_ ]key[_ ](not valid|invalid)"
)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(unknown|invalid|no such)[_ ]model|not a valid model"
    r"|model\b.{0,120}(not found|not exist)"
)
_RETRY_DELAY = re.compile(r"retrydelay\W+([\d.]+)s")
_HTML_TAG = re.compile(r"<[^<>]*>")


def classify_error(status: int, headers: Mapping[str, str], body: Any) -> Failure:
    """Classify a response that holds no completion. `body` is its JSON, or else its text."""
    error = _extract_error(body)
    error_text = " ".join(str(error.get(key) or "") for key in _SEARCHED_FIELDS).lower()
    retry_after = _retry_after(headers, error_text)

    code = error.get("status_code") or error.get("code")
    if status == 200 and isinstance(code, int):
        # A gateway that has already answered 200 passes the model's own status on in the body.
        real_status = code
        maybe_billed = code >= 500
    else:
        real_status = status
        # After a 200, generation may have begun. A gateway that gave up leaves the model working.
        maybe_billed = status in _GATEWAY_TIMEOUT_STATUSES or (status == 200 and not code)

    cause = _find_cause(real_status, error_text, retry_after)
    if cause is FailureCause.KEY:
        # The provider's own words often quote a part of the key.
        message = f"HTTP {real_status}: the API key was refused"
    else:
        message = f"HTTP {status}: {_one_line_message(error) or 'no explanation'}"
    return Failure(
        cause=cause,
        message=message,
        retry_after=retry_after,
        maybe_billed=maybe_billed,
        param=str(error.get("param") or ""),
    )


def refuses_output_cap(failure: Failure) -> bool:
    """Return whether a request was refused in words that name its output cap."""
    names_cap = _OUTPUT_CAP.search(f"{failure.param} {failure.message}")
    return failure.cause is FailureCause.INVALID and names_cap is not None


def completion_in_error(body: Any, max_tokens: int) -> dict[str, Any] | None:
    """Return the completion that an error stands for, if it says that the model did generate.

    OpenAI answers 400 when reasoning uses up the output cap, and Groq when the output is not the
    JSON that was asked for. Neither says what it billed, so the whole cap is counted.
    """
    error = _extract_error(body)
    text = str(error.get("failed_generation") or "")
    if _OUTPUT_CAP_REACHED.search(f"{error.get('message')} {text}".lower()):
        text = ""
    elif error.get("code") != "json_validate_failed":
        return None
    # Whole JSON that only broke the schema was not cut off, and the caller validates it anyway.
    finish_reason = "length" if _parse_json(text) is None else "stop"
    return {
        "choices": [{"message": {"content": text}, "finish_reason": finish_reason}],
        "usage": {"completion_tokens": max_tokens},
    }


def _find_cause(status: int, error_text: str, retry_after: float | None) -> FailureCause:
    if status == 402:
        return FailureCause.NO_CREDIT if retry_after is None else FailureCause.RATE_LIMIT
    if _NO_CREDIT.search(error_text):
        return FailureCause.NO_CREDIT
    if status == 401 or (status < 500 and _INVALID_KEY.search(error_text)):
        return FailureCause.KEY
    if _is_too_large(status, error_text):
        # A request larger than the whole of a minute's tokens gets a 429 that never clears.
        if status == 429 or _TOKENS_PER_MINUTE.search(error_text):
            return FailureCause.OVER_TOKEN_LIMIT
        return FailureCause.TOO_LONG
    if status == 429 or (status == 200 and "rate_limit" in error_text):
        if (retry_after or 0) > MAX_RETRY_AFTER_SECONDS or _DAILY_LIMIT.search(error_text):
            return FailureCause.NO_CREDIT
        return FailureCause.RATE_LIMIT
    if status >= 500 or status in _TRANSIENT_4XX_STATUSES:
        return FailureCause.TRANSIENT
    if _FILTERED.search(error_text):
        return FailureCause.FILTERED
    if _UNKNOWN_MODEL.search(error_text):
        return FailureCause.MODEL
    if status in (404, 405) or 300 <= status < 400:
        return FailureCause.URL
    return FailureCause.TRANSIENT if status < 300 else FailureCause.INVALID


def _is_too_large(status: int, error_text: str) -> bool:
    if status >= 500:
        return bool(_CLEARLY_TOO_LONG.search(error_text))
    if status == 429:
        # An ordinary 429 may also advise a shorter prompt.
        return "request too large" in error_text
    if _CAP_TOO_HIGH.search(error_text):
        return False
    return status == 413 or bool(_TOO_LONG.search(error_text))


def _retry_after(headers: Mapping[str, str], error_text: str) -> float | None:
    """The wait from the headers, or else from the `retryDelay` that Gemini puts in the body."""
    seconds = retry_after_seconds(headers)
    if seconds is not None:
        return seconds
    match = _RETRY_DELAY.search(error_text)
    return float(match[1]) if match else None


def _one_line_message(error: dict[str, Any]) -> str:
    words = str(error.get("message") or "").split()
    return replace_surrogates(" ".join(words)[:_MAX_MESSAGE_LENGTH])


def _extract_error(body: Any) -> dict[str, Any]:
    """Bring each server's form of an error into the form of OpenAI's `error` object."""
    match body:
        case [first, *_]:
            return _extract_error(first)
        case {"error": dict(error)} | {"choices": [{"error": dict(error)}, *_]}:
            return _with_upstream_error(error)
        case {"detail": [{"loc": [*_, param], "msg": message}, *_]}:
            return {"message": f"{param}: {message}", "param": param}
        case {"error": str(message)} | {"detail": str(message)}:
            return {"message": message}
        case {"choices": [{"finish_reason": reason}, *_]}:
            return {"message": f"the reply ended with '{reason}'"}
        case dict():
            return body
    page = str(body or "")[:_MAX_PAGE_LENGTH]
    return {"message": _HTML_TAG.sub(" ", page)}


def _with_upstream_error(error: dict[str, Any]) -> dict[str, Any]:
    """Merge in the model's own error, which OpenRouter passes on as `metadata.raw`."""
    match error:
        case {"metadata": {"raw": raw}} if raw:
            upstream = _extract_error(_parse_json(str(raw)) or raw)
        case _:
            return error
    message = f"{error.get('message') or 'Upstream error'}: {upstream.get('message') or raw}"
    return error | upstream | {"message": message, "status_code": error.get("code")}


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
