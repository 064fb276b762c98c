import pytest

from rolecast.schemas.errors import BadInput
from tests.support.fake_provider import error, fault_sequence

KEY = "test-0123456789/abcdef"


async def test_a_wrong_key_on_the_first_request_is_bad_input(start, provider, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    provider.key = "another"
    with pytest.raises(BadInput, match="refuses the API key in MY_KEY") as raised:
        await start(api_key_env="MY_KEY").ask()
    assert KEY not in str(raised.value)


async def test_a_wrong_model_or_path_is_bad_input(start, provider):
    with pytest.raises(BadInput, match="usually ends in /v1"):
        await start(base_url=provider.url.removesuffix("/v1")).ask()
    provider.models = ["other"]
    with pytest.raises(BadInput, match="has no model 'm'"):
        await start().ask()


async def test_a_key_that_the_provider_echoes_is_redacted(start, provider, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    provider.fault = fault_sequence(error(400, f"Prompt too long for {KEY}."))
    provider.respond = lambda body: f"Your key is {KEY}"
    run = start(api_key_env="MY_KEY")
    assert (await run.ask()).text == "HTTP 400: Prompt too long for [key]."
    assert (await run.ask()).text == "Your key is [key]"


async def test_a_placeholder_key_stays_a_word_in_replies(start, provider, monkeypatch):
    monkeypatch.setenv("MY_KEY", "anything")
    provider.respond = lambda body: "I can resist anything."
    assert (await start(api_key_env="MY_KEY").ask()).text == "I can resist anything."


async def test_an_older_azure_address_is_answered_with_the_one_that_works(start, provider):
    root = provider.url.removesuffix("/v1")
    with pytest.raises(ValueError, match=f"write {root}/openai/v1,"):
        start(base_url=f"{root}/openai/deployments/m/chat/completions?api-version=2024-10-21")
    with pytest.raises(BadInput, match=f"use {root}/openai/v1,"):
        await start(base_url=f"{root}/openai/deployments/m").ask()
