import json

import pytest

from rolecast.engine.models.api.dialect import Dialect
from rolecast.schemas.errors import BadInput
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request
from tests.support.fake_provider import RawResponse, error

SCHEMA = {
    "type": "object",
    "properties": {"answer": {"type": "string"}},
    "required": ["answer"],
    "additionalProperties": False,
}


def has_schema_in_prompt(body):
    return '"required":["answer"]' in body["messages"][-1]["content"]


async def test_only_the_keys_that_are_set_are_sent(start, provider):
    run = start()
    await run.ask("Hi")
    await run.ask("Hi", temperature=0, extra_body={"seed": 3, "max_completion_tokens": 99})
    common = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    assert provider.requests == [
        common | {"max_tokens": 64},
        common | {"temperature": 0, "seed": 3, "max_completion_tokens": 99},
    ]


async def test_refused_parameters_are_adapted_once_and_the_user_is_told(start, provider):
    provider.refuses = ("max_tokens", "temperature")
    run = start()
    for _ in range(3):
        await run.ask(temperature=0.7, top_p=0.9)
    assert provider.statuses == {400: 2, 200: 3}
    assert provider.requests[-1].keys() == {"model", "messages", "max_completion_tokens", "top_p"}
    await run.close()
    assert run.quota_server.notices() == ["m refuses `temperature`, so it was left out."]


async def test_a_validation_error_that_echoes_the_body_drops_only_its_own_field(start, provider):
    def refuse(body):
        detail = {"loc": ["body", "top_k"], "msg": "Extra inputs are not permitted", "input": body}
        return RawResponse(422, {"detail": [detail]}) if "top_k" in body else None

    provider.fault = refuse
    await start().ask(top_k=5, temperature=1)
    assert provider.requests[0].keys() == {"model", "messages", "max_tokens", "temperature"}


async def test_a_refused_field_of_extra_body_is_bad_input(start, provider):
    provider.refuses = ("seed",)
    with pytest.raises(BadInput, match=r"refuses `seed`.*extra_body"):
        await start().ask(extra_body={"seed": 1})


async def test_an_output_cap_that_is_too_large_is_bad_input(start, provider):
    message = "max_tokens is too large: 9000. This model supports at most 4096 completion tokens."
    provider.fault = lambda body: error(400, message)
    with pytest.raises(BadInput, match=r"sampling\.max_tokens"):
        await start().ask(max_tokens=9000)


async def test_a_model_with_no_system_role_gets_it_in_the_first_turn(start, provider):
    refusal = error(400, "System role not supported")
    provider.fault = lambda body: refusal if body["messages"][0]["role"] == "system" else None
    await start().ask([{"role": "system", "content": "Be Ada."}, {"role": "user", "content": "Hi"}])
    assert provider.requests[0]["messages"] == [{"role": "user", "content": "Be Ada.\n\nHi"}]


async def test_a_schema_is_sent_strict_and_one_bad_reply_changes_nothing(start, provider):
    provider.respond = lambda body: "I would rather not." if len(provider.requests) == 2 else None
    run = start()
    replies = [await run.ask(schema=SCHEMA) for _ in range(3)]
    assert json.loads(replies[2].text).keys() == {"answer"}
    assert provider.requests[2]["response_format"]["json_schema"]["strict"] is True
    assert not any(map(has_schema_in_prompt, provider.requests))


async def test_a_refused_schema_is_put_in_the_prompt_instead(start, provider):
    provider.refuses = ("response_format",)
    run = start()
    await run.ask(schema=SCHEMA)
    await run.ask(schema=SCHEMA)
    assert provider.statuses == {400: 1, 200: 2}
    assert all(map(has_schema_in_prompt, provider.requests))


async def test_an_ignored_schema_is_put_in_later_prompts_and_the_paid_reply_returned(
    start, provider
):
    provider.respond = lambda body: (
        '{"answer": "Aye"}' if has_schema_in_prompt(body) else "Plain prose."
    )
    run = start()
    texts = [(await run.ask(schema=SCHEMA)).text for _ in range(3)]
    assert texts == ["Plain prose.", '{"answer": "Aye"}', '{"answer": "Aye"}']


@pytest.mark.parametrize(
    ("program", "sent_as", "notices"),
    [("llama.cpp", "repeat_penalty", 0), ("ollama", "repetition_penalty", 2)],
)
def test_parameters_that_a_server_would_ignore_are_renamed_or_reported_once(
    program, sent_as, notices
):
    dialect = Dialect(ModelSpec(model="m"), program)
    request = Request([], {"max_tokens": 9, "top_k": 5, "repetition_penalty": 1.1})
    dialect.body(request)
    assert dialect.body(request)[sent_as] == 1.1
    assert len(dialect.notices) == notices
