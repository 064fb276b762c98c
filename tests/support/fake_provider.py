"""A fake OpenAI-compatible provider on loopback, which can limit, bill and fail like a real one.

    with FakeProvider() as provider:
        provider.respond = lambda body: "Arr." if "ship" in str(body) else None
        ...  # use provider.url, then look at provider.requests

Every option is also an attribute that a test may change while the provider runs.
"""

import asyncio
import json
import random
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from aiohttp import web

_SYLLABLES = [onset + vowel for onset in "bcdfgjklmnprstvz" for vowel in "aeiou"]
_WORDS = [first + second + "n" for first in _SYLLABLES for second in _SYLLABLES]
_BYTES_PER_TOKEN = 4
_BUCKET_SECONDS = 1
_UNLIMITED_SLOTS = 1_000_000
_HELD_SOCKETS = []

REASONING_TOKEN = "hmm "
"""Reasoning that shows is this text, once for each token."""


def _details(name, reasoning):
    return {name: {"reasoning_tokens": reasoning}} if reasoning else {}


USAGE_STYLES = {
    "openai": lambda prompt, answer, reasoning: {
        "prompt_tokens": prompt,
        "completion_tokens": answer + reasoning,
        "total_tokens": prompt + answer + reasoning,
        **_details("completion_tokens_details", reasoning),
    },
    "renamed": lambda prompt, answer, reasoning: {
        "input_tokens": prompt,
        "output_tokens": answer + reasoning,
        "total_tokens": prompt + answer + reasoning,
        **_details("output_tokens_details", reasoning),
    },
    "no_details": lambda prompt, answer, reasoning: {
        "prompt_tokens": prompt,
        "completion_tokens": answer + reasoning,
    },
    "reasoning_apart": lambda prompt, answer, reasoning: {
        "prompt_tokens": prompt,
        "completion_tokens": answer,
        **_details("completion_tokens_details", reasoning),
    },
    "reasoning_in_total": lambda prompt, answer, reasoning: {
        "prompt_tokens": prompt,
        "completion_tokens": answer,
        "total_tokens": prompt + answer + reasoning,
    },
    "input_only": lambda prompt, answer, reasoning: {"prompt_tokens": prompt},
    "missing": lambda prompt, answer, reasoning: None,
}
"""The ways in which a reply's `usage` tells of its tokens."""


@dataclass
class RawResponse:
    """An HTTP response to send as it is. Given as a fault, it is not billed."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


def error(status, message, code=None, headers=None, **fields):
    """Build a response with an error in OpenAI's form."""
    return RawResponse(
        status, {"error": {"message": message, "code": code, **fields}}, headers or {}
    )


def completion(message, finish="stop", **fields):
    """Build a 200 response whose one choice has this message."""
    return RawResponse(200, {"choices": [{"message": message, "finish_reason": finish}], **fields})


def fault_sequence(*faults):
    """Build a `fault` that gives these to the first requests, and none to the rest."""
    remaining = iter(faults)
    return lambda body: next(remaining, None)


@dataclass
class FakeProvider:
    """Serves `/v1/models` and `/v1/chat/completions` from a thread, and records what it bills."""

    respond: Callable | None = None
    """`(body) -> str | None`: the reply's text, or None for the default."""
    fault: Callable | None = None
    """`(body) -> Raw | str | None`, asked for each request within the limits.

    Not billed: a raw one, "http500", "http503", "html", "error_in_200". Billed: "drop", "hang",
    "truncated", "filtered", "null", "reasoning", "fenced", "think".
    """
    faults: dict = field(default_factory=dict)
    """The chance of each named fault, drawn in order of arrival."""
    key: str | None = None
    models: list | None = None
    """The names that are served and listed. None serves any name and lists none."""
    description: dict | None = None
    """Further fields of each listed model, such as llama.cpp's `meta` or vLLM's `root`."""
    latency: float = 0.0
    slots: int | None = None
    """Requests worked on at once; the rest queue. Read once, on entering."""
    rpm: float | None = None
    tpm: float | None = None
    """Like `rpm`, it is enforced by a token bucket that holds one second's worth."""
    limit_headers: bool = True
    credit: int | None = None
    """Paid requests before the account is empty."""
    context: int | None = None
    """A longer prompt is refused, or with `cuts_prompts` silently cut."""
    cuts_prompts: bool = False
    refuses: tuple = ()
    """Fields of the body that get a 400."""
    ignores_schema: bool = False
    reasoning: int | Callable = 0
    """The tokens billed before the first word, or `(body) -> int`. They share the output cap."""
    reasoning_in: str | tuple | None = None
    """Where it shows: nowhere, in this field of the message, or in the text between two tags."""
    caps_reasoning: bool = True
    """If false, the output cap limits only the answer, so the bill can pass it."""
    usage: str = "openai"
    """How the bill is reported: a key of `USAGE_STYLES`."""

    def __post_init__(self):
        self.requests = []
        """The bodies of paid requests, in order of arrival."""
        self.bill = []
        """The input and output tokens charged for each of `requests`, whatever `usage` told."""
        self.statuses = Counter()
        self.received = 0
        self.input_tokens = 0
        self.output_tokens = 0
        self.in_flight = 0
        self.peak_in_flight = 0
        self._random = random.Random(0)
        self._bucket_full_at = {"requests": 0.0, "tokens": 0.0}

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        ready = threading.Event()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(listener, ready)), daemon=True
        )
        self._thread.start()
        assert ready.wait(30)
        return self

    def __exit__(self, *_):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join(30)

    def usd(self, price):
        """Return what the requests so far cost at this price."""
        return price.of(self.input_tokens, self.output_tokens)

    async def _serve(self, listener, ready):
        self._loop = asyncio.get_running_loop()
        self._stop = asyncio.Event()
        self._slots = asyncio.Semaphore(self.slots or _UNLIMITED_SLOTS)
        app = web.Application(client_max_size=1 << 26)
        app.add_routes(
            [web.get("/v1/models", self._list), web.post("/v1/chat/completions", self._chat)]
        )
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=2048).start()
        ready.set()
        await self._stop.wait()
        await runner.cleanup()

    async def _list(self, request):
        entries = [{"id": name} | (self.description or {}) for name in self.models or []]
        listing = RawResponse(200, {"data": entries})
        return _response(self._check_key(request) or listing)

    async def _chat(self, request):
        body = await request.json()
        self.received += 1
        refusal = self._check_key(request) or self._check(body) or self._check_rate_limit(body)
        raw = refusal or await self._answer(body, request)
        self.statuses[raw.status] += 1
        limits = {"requests": self.rpm, "tokens": self.tpm} if self.limit_headers else {}
        headers = {
            f"x-ratelimit-limit-{unit}": str(limit) for unit, limit in limits.items() if limit
        }
        return _response(RawResponse(raw.status, raw.body, headers | raw.headers))

    def _check_key(self, request):
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return error(401, f"Incorrect API key provided: {given}", "invalid_api_key")

    def _check(self, body):
        if self.models is not None and body["model"] not in self.models:
            return error(404, f"The model {body['model']} does not exist.", "model_not_found")
        for name in self.refuses:
            if name in body:
                message = f"Unsupported parameter: '{name}'."
                return error(400, message, "unsupported_parameter", param=name)
        if self.credit is not None and len(self.requests) >= self.credit:
            return error(429, "No credit is left.", type="insufficient_quota")
        if self.context and not self.cuts_prompts and _prompt_tokens(body) > self.context:
            return error(400, "The prompt is too long.", "context_length_exceeded")

    def _check_rate_limit(self, body):
        now = time.monotonic()
        cost = {"requests": 1, "tokens": _prompt_tokens(body) + output_cap(body)}
        limits = {"requests": self.rpm, "tokens": self.tpm}
        refill_seconds = {unit: 60 * cost[unit] / limit for unit, limit in limits.items() if limit}
        wait = 0
        for unit, seconds in refill_seconds.items():
            overdraft = self._bucket_full_at[unit] - now + min(seconds, _BUCKET_SECONDS)
            wait = max(wait, overdraft - _BUCKET_SECONDS)
        if wait > 0:
            headers = {"retry-after-ms": f"{wait * 1000:.0f}"} if self.limit_headers else {}
            return error(429, "Too many requests.", "rate_limit_exceeded", headers)
        for unit, seconds in refill_seconds.items():
            self._bucket_full_at[unit] = max(self._bucket_full_at[unit], now) + seconds

    def _choose_fault(self, body):
        fault = self.fault(body) if self.fault else None
        if fault:
            return fault
        chances = [*self.faults.values(), 1 - sum(self.faults.values())]
        return self._random.choices([*self.faults, None], chances)[0]

    async def _answer(self, body, request):
        fault = self._choose_fault(body)
        if isinstance(fault, RawResponse):
            return fault
        if fault in _UNBILLED_FAULTS:
            return _UNBILLED_FAULTS[fault]
        self.requests.append(body)
        text = self.respond(body) if self.respond else None
        is_default = text is None
        if is_default:
            text = default_reply(body, follow_schema=not self.ignores_schema)
        choice = _choice(text, fault)
        prompt = min(_prompt_tokens(body), self.context or 1 << 30)
        answer = len(text.encode(errors="replace")) // _BYTES_PER_TOKEN
        if is_default:
            # Only a reply that a test has written may stand for a server that ignores the cap.
            answer = min(answer, output_cap(body) or answer)
        answer, reasoning = self._reason(body, choice, answer)
        usage = USAGE_STYLES[self.usage](prompt, answer, reasoning)
        self.bill.append((prompt, answer + reasoning))
        self.input_tokens += prompt
        self.output_tokens += answer + reasoning
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            async with self._slots:
                await asyncio.sleep(self.latency)
        finally:
            self.in_flight -= 1
        if fault == "hang":
            await self._stop.wait()
        if fault == "drop" and request.transport:
            request.transport.abort()
        reported = {"usage": usage} if usage else {}
        return RawResponse(200, {"model": body["model"], "choices": [choice], **reported})

    def _reason(self, body, choice, answer):
        """Put reasoning before the choice's answer, and return the tokens of each that fit."""
        needed = self.reasoning(body) if callable(self.reasoning) else self.reasoning
        if not needed:
            return answer, 0
        cap = output_cap(body) or needed + answer
        reasoning = min(needed, cap) if self.caps_reasoning else needed
        room = cap - reasoning if self.caps_reasoning else cap
        message = choice["message"]
        if answer > room:
            answer = room
            kept = (message["content"] or "").encode()[: room * _BYTES_PER_TOKEN]
            message["content"] = kept.decode(errors="ignore")
            choice["finish_reason"] = "length"
        thoughts = REASONING_TOKEN * reasoning
        match self.reasoning_in:
            case str(name):
                message[name] = thoughts
            case (opening, closing):
                rest = closing + (message["content"] or "") if reasoning == needed else ""
                message["content"] = opening + thoughts + rest
        return answer, reasoning


def output_cap(body):
    """Return the most output tokens that a request allows, or 0 if it sets no limit."""
    return body.get("max_tokens") or body.get("max_completion_tokens") or 0


@cache
def unused_url(name=""):
    """Return an address at which nothing answers: a port that this process holds, for each name."""
    _HELD_SOCKETS.append(socket.socket())
    _HELD_SOCKETS[-1].bind(("127.0.0.1", 0))
    return f"http://127.0.0.1:{_HELD_SOCKETS[-1].getsockname()[1]}/v1"


def default_reply(body, follow_schema=True):
    """Return random words, or an instance of the schema sent. The same body gets the same reply."""
    rng = random.Random(json.dumps(body, sort_keys=True))
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    if schema and follow_schema:
        return json.dumps(_instance(schema, schema.get("$defs", {}), "", rng))
    return f"{_sentence(rng, '.')} {_sentence(rng, '.')}"


_UNBILLED_FAULTS = {
    "http500": error(500, "Something broke.", "server_error"),
    "http503": error(503, "Overloaded.", "server_is_overloaded"),
    "error_in_200": error(200, "The upstream server broke.", "server_error"),
    "html": RawResponse(502, "<html>Bad gateway</html>"),
}


def _response(raw):
    text = raw.body if isinstance(raw.body, str) else json.dumps(raw.body)
    return web.Response(status=raw.status, text=text, headers=raw.headers)


def _prompt_tokens(body):
    return sum(len(message["content"].encode()) for message in body["messages"]) // _BYTES_PER_TOKEN


def _choice(text, fault):
    message, finish = {
        None: ({"content": text}, "stop"),
        "drop": ({"content": text}, "stop"),
        "hang": ({"content": text}, "stop"),
        "truncated": ({"content": text[: len(text) // 2]}, "length"),
        "filtered": ({"content": None}, "content_filter"),
        "null": ({"content": None}, "stop"),
        "reasoning": ({"content": "", "reasoning_content": text}, "length"),
        "fenced": ({"content": f"```json\n{text}\n```" if text[:1] == "{" else text}, "stop"),
        "think": ({"content": f"<think>Perhaps {{this}} will do.</think>\n{text}"}, "stop"),
    }[fault]
    return {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}


def _sentence(rng, end):
    return " ".join(rng.sample(_WORDS, rng.randint(8, 14))).capitalize() + end


def _instance(schema, definitions, key, rng):
    """A value that follows the schema. `key` is the property's name, which hints at a good one."""

    def nested(subschema, name=key):
        return _instance(subschema, definitions, name, rng)

    match schema:
        case {"$ref": path}:
            return nested(definitions[path.rpartition("/")[2]])
        case {"const": value}:
            return value
        case {"enum": values}:
            return "high" if "high" in values else rng.choice(values)
        case {"anyOf": [first, *_]} | {"allOf": [first, *_]}:
            return nested(first)
        case {"type": [first, *_]}:
            return nested(schema | {"type": first})
        case {"type": "object"}:
            properties = schema.get("properties", {})
            return {name: nested(subschema, name) for name, subschema in properties.items()}
        case {"type": "array"}:
            count = schema.get("maxItems", max(schema.get("minItems", 0), 3))
            return [nested(schema.get("items", {})) for _ in range(count)]
        case {"type": "integer" | "number"}:
            minimum = int(schema.get("minimum", 1))
            return rng.randint(minimum, int(schema.get("maximum", minimum + 4)))
        case {"type": "boolean"}:
            return "machine" not in key
        case {"type": "null"}:
            return None
    return _sentence(rng, "?" if "question" in key or "instruction" in key else ".")
