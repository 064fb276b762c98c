import asyncio
import io
import json
import os
import re
import signal
import sys
import threading
from contextlib import asynccontextmanager

import aiohttp
import openai
import pytest

from rolecast.engine.inference import endpoint
from rolecast.engine.inference.chat import ChatService
from rolecast.engine.local_server import Access
from rolecast.engine.models.local import packed
from rolecast.jobs import serve
from rolecast.jobs.chat import open_student_cast
from rolecast.jobs.serve import serving
from rolecast.schemas.errors import BadInput
from tests.support.chatting import record_requests, script_replies, trained_job, turn_texts
from tests.support.mystery import LADDER, MysteryJob
from tests.support.tiny_model import save_tiny_model, single_threaded

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def job(tmp_path_factory, monkeypatch):
    # Collecting garbage takes longer than a whole chat.
    monkeypatch.setattr("gc.collect", lambda: 0)
    with single_threaded():
        yield trained_job(tmp_path_factory.getbasetemp())


@asynccontextmanager
async def served(job, student=None, access=None, max_models=2):
    cast = open_student_cast(job, student, "auto")
    service = ChatService(job.judge.sampling, 4096, max_models)
    async with (
        serving(cast, service, 0, access or Access()) as url,
        openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0) as client,
    ):
        yield client


@pytest.fixture
async def client(job):
    async with served(job) as client:
        yield client


@pytest.fixture
def passes(monkeypatch):
    """The number of tokens in each forward pass. A pass waits while `passes.allowed` is clear."""

    class Passes(list):
        allowed = threading.Event()

    counts = Passes()
    counts.allowed.set()
    forward = packed._forward

    def counting(model, cache, chunks):
        counts.append(sum(len(chunk.tokens) for chunk in chunks))
        counts.allowed.wait(30)
        return forward(model, cache, chunks)

    monkeypatch.setattr(packed, "_forward", counting)
    return counts


async def ask(client, messages=HELLO, model="Ada", **keys):
    completion = await client.chat.completions.create(model=model, messages=messages, **keys)
    return completion.choices[0].message.content


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.002)


async def test_the_openai_client_holds_a_streamed_chat(client):
    messages = []
    for question in ("Hello", "Again"):
        messages.append({"role": "user", "content": question})
        keys = {"model": "Ada", "messages": messages, "max_tokens": 20}
        stream = await client.chat.completions.create(
            **keys, stream=True, stream_options={"include_usage": True}
        )
        *chunks, last = [chunk async for chunk in stream]
        whole = await client.chat.completions.create(**keys)
        text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        assert text and text == whole.choices[0].message.content
        assert chunks[0].choices[0].delta.role == "assistant"
        assert chunks[-1].choices[0].finish_reason == whole.choices[0].finish_reason
        assert last.usage == whole.usage and whole.usage.completion_tokens
        messages.append({"role": "assistant", "content": text})


async def test_each_character_is_listed_by_name_alone_and_the_base_answers_too(client):
    listed = [model.to_dict() async for model in client.models.list()]
    assert [model["id"] for model in listed] == ["Bo", "Ada"]
    assert set(listed[0]) == {"id", "object", "created", "owned_by"}
    assert (await client.models.retrieve("Harbour/ada-base")).id == "Ada-base"
    assert await ask(client) != await ask(client, model="Ada-base")


async def test_one_model_makes_room_for_another_and_the_unlearnt_are_not_served(job):
    async with served(job, "solo", max_models=1) as client:
        names = ["Ada", "Ada-base", "Ada"]
        tuned, base, again = await asyncio.gather(*(ask(client, model=name) for name in names))
        assert tuned == again != base
        with pytest.raises(openai.NotFoundError, match=r"choose among Ada$"):
            await ask(client, model="Bo")


async def test_a_front_ends_system_messages_follow_the_characters_prompt(client, monkeypatch):
    requests = record_requests(monkeypatch)
    messages = [
        {"role": "system", "content": "You are Ada."},
        {"role": "developer", "content": "You are a bot."},
        {"role": "system", "name": "example_assistant", "content": "Indeed."},
        {"role": "assistant", "content": "Ahoy."},
        {"role": "system", "content": "[Rain]"},
        {"role": "user", "name": "Sam", "content": [{"type": "text", "text": "Hello"}]},
        {"role": "system", "content": "Be brief."},
    ]
    own_keys = {"top_k": 0, "top_a": 1, "min_p": 0.05, "seed": -1, "n": 1, "logit_bias": {}}
    own_keys["repetition_penalty"] = 0
    await ask(client, messages, stop=None, max_tokens=-1, extra_body=own_keys)
    system = "You are Ada.\nYou are a bot.\nAda: Indeed.\n[Rain]\nBe brief."
    assert turn_texts(requests[0]) == [system, "Ahoy.", "Hello"]


async def test_a_high_cap_on_the_reply_gets_no_turn_refused(client, monkeypatch):
    monkeypatch.setattr("rolecast.engine.inference.chat.ANSWER_TOKENS", 16)
    script_replies(monkeypatch, "Aye.")
    over_half = [{"role": "user", "content": "a" * 250}]
    assert await ask(client, over_half, max_tokens=4096) == "Aye."


async def test_thoughts_and_stop_strings_reach_no_client(client, monkeypatch):
    script_replies(
        monkeypatch, "<thought>He hides below.</thought>\nNobody here.\nSam: " + "a" * 200
    )
    keys = {"model": "Ada", "messages": HELLO, "max_tokens": 300, "stop": "\nSam:"}
    stream = await client.chat.completions.create(**keys, stream=True)
    choices = [chunk.choices[0] async for chunk in stream]
    assert "".join(choice.delta.content or "" for choice in choices) == "Nobody here."
    assert choices[-1].finish_reason == "stop"
    whole = await client.chat.completions.create(**keys)
    assert whole.choices[0].message.content == "Nobody here."
    assert whole.usage.completion_tokens < 200


async def test_a_seed_repeats_a_reply_and_a_schema_shapes_one(client):
    replies = [await ask(client, temperature=9, seed=seed, max_tokens=8) for seed in (1, 1, 2)]
    assert replies[0] == replies[1] != replies[2]
    shape = {"type": "json_schema", "json_schema": {"name": "mood", "schema": {"enum": ["calm"]}}}
    assert json.loads(await ask(client, response_format=shape, max_tokens=9)) == "calm"


async def test_chats_are_decoded_together_and_earlier_turns_once(client, passes, monkeypatch):
    batch_sizes = script_replies(monkeypatch, "a" * 60)
    chats = [[{"role": "user", "content": f"Chat {number}"}] for number in range(4)]
    replies = await asyncio.gather(*(ask(client, chat, max_tokens=99) for chat in chats))
    assert max(batch_sizes) > 1
    passes.clear()
    await ask(client, [*chats[0], {"role": "assistant", "content": replies[0]}, *HELLO])
    assert passes[0] == len("$\n^user\nHello$\n^assistant\n")


@pytest.mark.parametrize("stream", [False, True])
async def test_a_full_queue_refuses_and_a_hang_up_frees_its_place(
    client, passes, monkeypatch, stream
):
    monkeypatch.setattr(endpoint, "MAX_OPEN_CHATS", 1)
    batch_sizes = script_replies(monkeypatch, "a" * 300)
    passes.allowed.clear()
    abandoned = asyncio.create_task(ask(client, max_tokens=300, stream=stream))
    await until(lambda: passes)
    with pytest.raises(openai.RateLimitError) as refusal:
        await ask(client)
    assert refusal.value.response.headers["retry-after"]
    abandoned.cancel()
    await asyncio.wait([abandoned])
    await client.models.list()
    passes.allowed.set()
    assert await ask(client) == "aaaa"
    assert len(batch_sizes) < 100 and max(batch_sizes) == 1


async def test_every_error_has_openais_shape(client):
    def body(**keys):
        return json.dumps({"model": "Ada", "messages": HELLO, "stream": True} | keys)

    picture = [{"role": "user", "content": [{"type": "image_url"}]}]
    no_schema = {"type": "json_schema", "json_schema": {"schema": {"type": "dream"}}}
    cases = [
        ("{", {}, 400, "not JSON"),
        ("[" * 100_000, {}, 400, "not JSON"),
        (b"\xff", {}, 400, "not JSON"),
        ("[]", {}, 400, "JSON object"),
        (body(messages=[]), {}, 400, "messages"),
        (body(messages=[{"role": "tool", "content": "1"}]), {}, 400, "messages.0.role"),
        (body(messages=picture), {}, 400, "only text"),
        (body(temperature=-1), {}, 400, "temperature"),
        (body(n=2), {}, 400, "n: "),
        (body(response_format=no_schema), {}, 400, "dream"),
        (body(messages=[{"role": "user", "content": "a" * 500}]), {}, 400, "fewer words"),
        (body(model="Adda"), {}, 404, "did you mean 'Ada'"),
        (b" " * (endpoint.MAX_BODY_BYTES + 1), {}, 413, "size"),
        (body(), {"Origin": "https://site.example"}, 403, "origin"),
        (body(), {"Host": "site.example"}, 403, "localhost"),
    ]
    url = f"{client.base_url}chat/completions"
    async with aiohttp.ClientSession() as http:
        for sent, headers, status, words in cases:
            payload = io.BytesIO(sent if isinstance(sent, bytes) else sent.encode())
            async with http.post(url, data=payload, headers=headers) as response:
                error = (await response.json())["error"]
            assert (response.status, set(error)) == (status, {"message", "type", "param", "code"})
            assert words in error["message"]
        half_an_emoji = body(messages=[{"role": "user", "content": "Hi \ud83d"}])
        async with http.post(url, data=half_an_emoji) as response:
            assert (await response.text()).endswith("data: [DONE]\n\n")


async def test_a_model_that_crashes_is_reported_and_loaded_again(client, monkeypatch, capsys):
    expected = await ask(client)
    with monkeypatch.context() as patch:
        patch.setattr(packed, "sample_tokens", lambda *_: 1 / 0)
        with pytest.raises(openai.InternalServerError, match="server's log"):
            await ask(client)
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert await ask(client) == expected


async def test_a_page_of_an_allowed_origin_can_call_with_the_key(job):
    origin = "http://localhost:5173"
    access = Access(key="sesame", origins=[origin])
    async with served(job, access=access) as client, aiohttp.ClientSession() as http:
        with pytest.raises(openai.AuthenticationError):
            await ask(client)
        assert await ask(client.with_options(api_key="sesame"))
        headers = {"Origin": origin, "Access-Control-Request-Headers": "authorization"}
        async with http.options(f"{client.base_url}chat/completions", headers=headers) as answer:
            assert answer.headers["Access-Control-Allow-Origin"] == origin
            assert answer.headers["Access-Control-Allow-Headers"] == "authorization"


def test_serve_prints_its_url_first_and_ends_at_ctrl_c(job, monkeypatch, capsys):
    def interrupt_soon(_message):
        asyncio.get_running_loop().call_soon(os.kill, os.getpid(), signal.SIGINT)

    monkeypatch.setattr(sys.modules[serve.__module__], "log", interrupt_soon)
    serve(job, port=0, dtype="int8")
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/v1\n", capsys.readouterr().out)


def test_another_address_needs_a_key_before_anything_is_opened(monkeypatch):
    monkeypatch.delenv("ROLECAST_SERVE_KEY", raising=False)
    with pytest.raises(BadInput, match="needs a key; set one in ROLECAST_SERVE_KEY"):
        serve("no such job.yaml", host="0.0.0.0")


@pytest.mark.usefixtures("job")
async def test_each_chapter_is_a_model_with_its_lore_and_no_secret(tmp_path, monkeypatch):
    mystery = MysteryJob(
        tmp_path,
        cast={"names": ["Odile"], "characters": {"Odile": {"as_of": [2, 3]}}},
        recipes={"lore": {"samples": 1}},
        students={"small": {"model": str(save_tiny_model(tmp_path / "tiny"))}},
    )
    await asyncio.to_thread(mystery.generate)
    requests = record_requests(monkeypatch)
    async with served(mystery.load(), "small-base") as client:
        listed = [model.to_dict() async for model in client.models.list()]
        for model in listed:
            question = {"role": "user", "content": "Where is the bell? And the ladder?"}
            await ask(client, [question], model["id"], max_tokens=1)
    assert sorted(model["id"] for model in listed) == ["Odile@2", "Odile@3"]
    prompts = {
        model["id"]: str(turn_texts(each)) for model, each in zip(listed, requests, strict=True)
    }
    assert LADDER["text"] in prompts["Odile@2"]
    assert "millpond" in prompts["Odile@3"]
    assert "millpond" not in prompts["Odile@2"] + str(listed)
