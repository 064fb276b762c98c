import json

import pytest

from rolecast.engine.models.api.errors import FailureCause, classify_error


def error_body(message="", **fields):
    return {"error": {"message": message, **fields}}


def openrouter_error(upstream, status=400):
    raw = upstream if isinstance(upstream, str) else json.dumps(upstream)
    return error_body("Provider returned error", code=status, metadata={"raw": raw})


def gemini_error(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "17s"}]
    return [
        error_body("You exceeded your current quota, check your billing details.", details=details)
    ]


@pytest.mark.parametrize(
    ("status", "content", "cause"),
    [
        (429, error_body(code="rate_limit_exceeded"), FailureCause.RATE_LIMIT),
        (429, gemini_error("RequestsPerMinute"), FailureCause.RATE_LIMIT),
        (200, error_body("Upstream is busy", code=429), FailureCause.RATE_LIMIT),
        (429, gemini_error("RequestsPerDay"), FailureCause.NO_CREDIT),
        (429, error_body(type="insufficient_quota", code="anything"), FailureCause.NO_CREDIT),
        (429, error_body(code="project_spend_limit_exceeded"), FailureCause.NO_CREDIT),
        (
            429,
            error_body(details={"error_code": "enforced_spend_limit_reached"}),
            FailureCause.NO_CREDIT,
        ),
        (400, error_body("You have reached your API usage limits."), FailureCause.NO_CREDIT),
        (402, error_body("Pay up"), FailureCause.NO_CREDIT),
        (403, error_body("Key limit exceeded"), FailureCause.NO_CREDIT),
        (429, error_body("Request too large on tokens per min"), FailureCause.OVER_TOKEN_LIMIT),
        (413, error_body("Request too large (TPM): Limit 6000"), FailureCause.OVER_TOKEN_LIMIT),
        (429, error_body("Slow down, or use a smaller context length"), FailureCause.RATE_LIMIT),
        (500, error_body("Context size has been exceeded."), FailureCause.TRANSIENT),
        (500, error_body(type="exceed_context_size_error"), FailureCause.TOO_LONG),
        (
            422,
            error_body("`inputs` tokens + `max_new_tokens` must be <= 8193. Given: 9000"),
            FailureCause.TOO_LONG,
        ),
        (
            400,
            error_body("`max_tokens` must be less than `8192`, which is under the context_window"),
            FailureCause.INVALID,
        ),
        (400, openrouter_error(error_body(code="context_length_exceeded")), FailureCause.TOO_LONG),
        (200, openrouter_error(error_body(code="busy"), status=429), FailureCause.RATE_LIMIT),
        (413, "<html>Too big</html>", FailureCause.TOO_LONG),
        (400, error_body(type="exceed_context_size_error"), FailureCause.TOO_LONG),
        (
            400,
            {"object": "error", "message": "The maximum context length is 9"},
            FailureCause.TOO_LONG,
        ),
        (400, error_body(code="content_filter"), FailureCause.FILTERED),
        (403, error_body("Your input was flagged"), FailureCause.FILTERED),
        (400, [error_body("API key not valid.")], FailureCause.KEY),
        (404, {"error": "model 'x' not found"}, FailureCause.MODEL),
        (400, error_body("Model Not Exist"), FailureCause.MODEL),
        (404, "404 page not found", FailureCause.URL),
        (308, "", FailureCause.URL),
        (529, error_body(type="overloaded_error"), FailureCause.TRANSIENT),
        (200, "<html>Sign in</html>", FailureCause.TRANSIENT),
        (200, {"choices": []}, FailureCause.TRANSIENT),
        (200, {"choices": [{"error": {"code": 502}}]}, FailureCause.TRANSIENT),
        (422, error_body("Something else"), FailureCause.INVALID),
    ],
)
def test_the_body_decides_as_well_as_the_status(status, content, cause):
    assert classify_error(status, {}, content).cause is cause


@pytest.mark.parametrize(
    "upstream", ["No top_k.", error_body("No top_k."), {"detail": "No top_k."}]
)
def test_the_upstream_reason_that_openrouter_passes_on_is_shown(upstream):
    failure = classify_error(400, {}, openrouter_error(upstream))
    assert failure.message == "HTTP 400: Provider returned error: No top_k."


def test_a_wait_of_hours_is_a_spent_allowance():
    assert (
        classify_error(429, {"retry-after": "20000"}, error_body()).cause is FailureCause.NO_CREDIT
    )


def test_an_error_that_quotes_half_an_emoji_can_be_journalled():
    failure = classify_error(400, {}, error_body("Flagged: 'Arr \ud83d"))
    assert failure.message.encode() == b"HTTP 400: Flagged: 'Arr ?"


def test_a_wait_in_the_body_is_read():
    assert classify_error(429, {}, gemini_error("RequestsPerMinute")).retry_after == 17
