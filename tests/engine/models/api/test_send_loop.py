import json

import pytest

from rolecast.engine.models.api.errors import Failure, FailureCause
from rolecast.engine.models.api.send_loop import retry_after_failure
from rolecast.engine.store.ledger import spent_usd
from rolecast.jobs import generate
from rolecast.schemas.api import Price
from rolecast.schemas.errors import BadInput
from rolecast.schemas.requests import Reply
from tests.support.fake_provider import (
    RawResponse,
    completion,
    default_reply,
    error,
    fault_sequence,
)
from tests.support.generation import write_job

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
CAP_REACHED = [
    error(
        400, "Could not finish the message because max_tokens or model output limit was reached."
    ),
    error(400, "Failed to validate JSON.", "json_validate_failed", failed_generation=""),
    error(
        400,
        "Failed to generate JSON.",
        "json_validate_failed",
        failed_generation="max completion tokens reached before generating a valid document",
    ),
]


@pytest.mark.parametrize(
    "fault",
    [
        "http500",
        "html",
        "error_in_200",
        "drop",
        "hang",
        RawResponse(200, ""),
        completion({"content": "Half"}, "insufficient_system_resource"),
        error(429, "Slow down.", "slow_down"),
        error(402, "Too much in flight.", 402, {"Retry-After": "0.01"}),
    ],
)
@pytest.mark.slow
async def test_a_transient_failure_is_retried(start, provider, fault):
    provider.fault = fault_sequence(fault)
    reply = await start(timeout=1).ask()
    assert reply.text == default_reply(provider.requests[-1])


@pytest.mark.slow
async def test_every_request_succeeds_among_many_random_faults(start, provider):
    provider.faults = dict.fromkeys(["http500", "http503", "html", "error_in_200", "drop"], 0.03)
    replies = await start(workers=3).ask_many(150)
    assert {reply.finish for reply in replies} == {"stop"}
    assert len({reply.text for reply in replies}) == 150


async def test_the_backoff_is_given_each_failure_and_the_number_of_attempts():
    outcomes = iter(
        [*(Failure(FailureCause.TRANSIENT, message) for message in "abc"), Reply("Aye")]
    )
    backoffs = []
    sleeps = []

    async def attempt():
        return next(outcomes)

    def backoff(failure, attempts):
        backoffs.append((failure.message, attempts))
        return 10 * attempts

    async def sleep(seconds):
        sleeps.append(seconds)

    assert await retry_after_failure(next(outcomes), attempt, backoff, sleep) == Reply("Aye")
    assert backoffs == [("a", 1), ("b", 2), ("c", 3)]
    assert sleeps == [10, 20, 30]


@pytest.mark.parametrize("refusal", CAP_REACHED)
async def test_an_error_that_says_the_cap_was_reached_is_a_paid_truncation(
    start, provider, output, refusal
):
    provider.fault = fault_sequence(refusal)
    run = start(price=Price(input=0, output=1000))
    reply = await run.ask(schema=SCHEMA)
    await run.close()
    assert (reply.finish, reply.text, reply.output_tokens) == ("length", "", 64)
    assert spent_usd(output) == pytest.approx(0.064)


async def test_such_an_error_leaves_strict_json_on(start, provider):
    provider.fault = fault_sequence(CAP_REACHED[0])
    run = start()
    await run.ask(schema=SCHEMA)
    await run.ask(schema=SCHEMA)
    assert "response_format" in provider.requests[-1]


@pytest.mark.slow
def test_such_errors_bring_room_for_reasoning_or_else_the_alarm(provider, tmp_path):
    def generate_in(folder):
        teacher = {"model": "m", "base_url": provider.url}
        recipes = {"role_gpt": {"samples": 4, "references": 1}}
        return generate(write_job(tmp_path / folder, teacher=teacher, recipes=recipes))

    provider.fault = lambda body: CAP_REACHED[0] if body["max_tokens"] < 2000 else None
    assert generate_in("enough").kept == 12
    provider.fault = lambda body: None if "response_format" in body else CAP_REACHED[0]
    with pytest.raises(BadInput, match="on reasoning"):
        generate_in("never enough")


@pytest.mark.parametrize(("text", "finish"), [('{"a": "Hal', "length"), ('{"b": 1}', "stop")])
async def test_json_that_groq_refuses_is_truncated_unless_it_is_whole(
    start, provider, text, finish
):
    refusal = error(400, "Failed.", "json_validate_failed", failed_generation=text)
    provider.fault = fault_sequence(refusal)
    reply = await start().ask(schema=SCHEMA)
    assert (reply.text, reply.finish) == (text, finish)


async def test_a_parameter_that_a_model_behind_openrouter_refuses_is_left_out(start, provider):
    raw = json.dumps({"error": {"message": "Not with this model.", "param": "temperature"}})
    refusal = error(400, "Provider returned error", 400, metadata={"raw": raw})
    provider.fault = lambda body: refusal if "temperature" in body else None
    reply = await start().ask(temperature=0.5)
    assert (reply.finish, provider.received) == ("stop", 2)
