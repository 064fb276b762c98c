import json

import pytest

from rolecast.schemas.errors import BadInput
from rolecast.schemas.requests import Reply
from tests.support.fake_provider import RawResponse, completion, fault_sequence


async def test_text_arrives_intact_and_the_reply_carries_its_bill(start, provider):
    text = 'C:\\new "quoted" {braces} {{user}} 你好' * 4
    provider.respond = lambda body: "<think>Hm.</think> ```Halt!```"
    reply = await start(price={"input": 1, "output": 10}).ask(text)
    assert provider.requests[0]["messages"] == [{"role": "user", "content": text}]
    assert reply == Reply("<think>Hm.</think> ```Halt!```", "stop", 40, 7, 110e-6)


@pytest.mark.parametrize(
    ("response", "text", "finish"),
    [
        (completion({"content": "Half a"}, "length"), "Half a", "length"),
        (completion({"content": None}), "", "stop"),
        (completion({"content": "Aye"}, "eos"), "Aye", "stop"),
        (completion({"content": None, "refusal": "No."}), "No.", "filtered"),
        (completion(None, "content_filter: PROHIBITED_CONTENT"), "", "filtered"),
        (completion({"content": [{"type": "text", "text": "Aye"}]}), "Aye", "stop"),
        (completion({"content": "half \ud83d pair"}), "half ? pair", "stop"),
        (RawResponse(200, "\n\n" + json.dumps(completion({"content": "Aye"}).body)), "Aye", "stop"),
    ],
)
async def test_unusual_completions_are_read_and_not_sent_again(
    start, provider, response, text, finish
):
    provider.fault = fault_sequence(response)
    reply = await start().ask()
    assert (reply.text, reply.finish, provider.received) == (text, finish, 1)


async def test_reasoning_that_shows_only_in_the_total_is_billed(start, provider):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 112}
    provider.fault = fault_sequence(completion({"content": "Aye"}, usage=usage))
    assert (await start().ask()).output_tokens == 102


async def test_a_silently_cut_prompt_is_flagged_and_many_stop_the_run(start, provider):
    provider.context = 2048
    provider.cuts_prompts = True
    run = start(concurrency=1, price={"input": 1, "output": 1})
    assert (await run.ask("a fitting prompt " * 400)).finish == "stop"
    outcomes = await run.ask_many(8, "a rather long prompt " * 1200)
    assert [outcome.error for outcome in outcomes[:5]] == ["prompt_cut"] * 5
    assert outcomes[0].usd > 2048e-6
    assert isinstance(outcomes[5], BadInput)
    assert "`context`" in str(outcomes[5])
    assert len(provider.requests) == 6


async def test_reasoning_in_a_field_of_its_own_is_counted(start, provider):
    provider.fault = lambda body: "reasoning"
    [outcome] = await start().ask_many(1)
    assert (outcome.text, outcome.finish) == ("", "length")
    assert outcome.reasoning_tokens > 0
