"""The simulator's request handlers, and the counts that they keep."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from random import Random
from typing import Any

import orjson
from aiohttp import web

from .rate_limit import TokenBucket
from .replies import TRANSPORT_FAULTS, write_reply

_BYTES_PER_TOKEN = 4
_LATENCY_SIGMA = 0.5
_LATENCY_MU = -(_LATENCY_SIGMA**2) / 2
"""With this, the log-normal distribution has a mean of 1."""


@dataclass(frozen=True)
class Settings:
    """The flags of the command line, whose help describes them."""

    rpm: float
    tpm: float
    no_headers: bool
    latency: float
    words: int
    faults: Sequence[tuple[str, float]]
    quota: int
    repeatable: bool
    seed: int
    lifetime: float


class Provider:
    """One account at a provider. Faults are drawn in the order in which requests arrive."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rng = Random(settings.seed)
        limits = {"requests": settings.rpm, "tokens": settings.tpm}
        self._buckets = {unit: TokenBucket(limit) for unit, limit in limits.items() if limit}
        self._counts: Counter[str] = Counter()
        self._admitted_at: list[float] = []
        self._admitted_tokens: list[int] = []
        self._last_reply_at = 0.0

    async def chat(self, request: web.Request) -> web.Response:
        """Refuse a request, fail it, or bill and answer it."""
        raw = await request.read()
        body = orjson.loads(raw)
        self._counts["received"] += 1
        prompt = "".join(message["content"] for message in body["messages"])
        prompt_tokens = _count_tokens(prompt)
        output_cap = body.get("max_completion_tokens") or body.get("max_tokens") or 0
        refusal = self._admit(prompt_tokens + output_cap)
        if refusal is not None:
            self._counts[f"http_{refusal.status}"] += 1
            return refusal
        headers = self._limit_headers()
        fault = self._draw_fault()
        if fault in TRANSPORT_FAULTS:
            return await self._fail(fault, request)

        rng = Random(blake2b(raw, digest_size=16).digest()) if self._settings.repeatable else None
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        content, finish = write_reply(schema, self._settings.words, fault, rng or self._rng)
        usage = {"prompt_tokens": prompt_tokens, "completion_tokens": _count_tokens(content or "")}
        # It is paid for from here on, whether or not the client lives to read the reply.
        self._counts["paid"] += 1
        self._counts.update(usage)
        message = {"role": "assistant", "content": content, "refusal": None}
        reply = {
            "id": f"chatcmpl-{self._counts['paid']}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": usage | {"total_tokens": sum(usage.values())},
        }
        await self._wait_out_latency()
        return _json_response(reply, headers=headers)

    async def models(self, _: web.Request) -> web.Response:
        return _json_response({"object": "list", "data": [{"id": "sim", "object": "model"}]})

    async def stats(self, _: web.Request) -> web.Response:
        """Send the counts, and the rates from the first request to the last reply.

        `quota_used` is the share of the tighter limit that the middle 80% of the requests used.
        """
        stats: dict[str, float] = {**self._counts}
        if self._last_reply_at:
            stats["span_s"] = self._last_reply_at - self._admitted_at[0]
            stats["paid_per_s"] = self._counts["paid"] / stats["span_s"]
        tenth = len(self._admitted_at) // 10
        if self._buckets and tenth:
            seconds = self._admitted_at[-tenth] - self._admitted_at[tenth]
            middle = self._admitted_tokens[tenth:-tenth]
            spent = {"requests": len(middle), "tokens": sum(middle)}
            stats["quota_used"] = max(
                spent[unit] / (bucket.per_second * seconds)
                for unit, bucket in self._buckets.items()
            )
        return _json_response(stats)

    def _admit(self, tokens: int) -> web.Response | None:
        """Charge a request to the limits, or else return its refusal."""
        if 0 < self._settings.quota <= len(self._admitted_at):
            return _error(429, "insufficient_quota", "The account has run out of credit.")
        cost = {"requests": 1, "tokens": tokens}
        waits = (bucket.seconds_until(cost[unit]) for unit, bucket in self._buckets.items())
        if wait := max(waits, default=0):
            headers = self._limit_headers()
            if headers:
                headers["retry-after"] = str(math.ceil(wait))
                headers["retry-after-ms"] = str(math.ceil(wait * 1000))
            return _error(429, "rate_limit_exceeded", "Rate limit reached.", headers)
        for unit, bucket in self._buckets.items():
            bucket.take(cost[unit])
        self._admitted_at.append(time.monotonic())
        self._admitted_tokens.append(tokens)
        return None

    def _limit_headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        if not self._settings.no_headers:
            for unit, bucket in self._buckets.items():
                headers |= bucket.headers(unit)
        return headers

    def _draw_fault(self) -> str | None:
        draw = self._rng.random()
        for name, chance in self._settings.faults:
            draw -= chance
            if draw < 0:
                self._counts[f"fault_{name}"] += 1
                return name
        return None

    async def _fail(self, fault: str, request: web.Request) -> web.Response:
        if fault == "hang":
            await asyncio.sleep(self._settings.lifetime)
        if fault == "drop" and request.transport:
            request.transport.abort()
        if fault == "html":
            return web.Response(status=502, text="<h1>Bad Gateway</h1>", content_type="text/html")
        status = {"http503": 503, "error_in_200": 200}.get(fault, 500)
        return _error(status, "server_error", "The server failed to process the request.")

    async def _wait_out_latency(self) -> None:
        counts = self._counts
        counts["in_flight"] += 1
        counts["peak_in_flight"] = max(counts["peak_in_flight"], counts["in_flight"])
        share_of_mean = self._rng.lognormvariate(_LATENCY_MU, _LATENCY_SIGMA)
        try:
            await asyncio.sleep(self._settings.latency * share_of_mean)
        finally:
            counts["in_flight"] -= 1
        self._last_reply_at = time.monotonic()


def _count_tokens(text: str) -> int:
    return len(text.encode()) // _BYTES_PER_TOKEN


def _error(
    status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> web.Response:
    error = {"message": message, "type": code, "param": None, "code": code}
    return _json_response({"error": error}, status, headers)


def _json_response(
    body: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> web.Response:
    return web.Response(
        body=orjson.dumps(body), status=status, headers=headers, content_type="application/json"
    )
