"""Measure `rolecast serve` from outside, as its own process: throughput, latency and memory.

    python -m benchmarks.serve [--model NAME] [--dtype int8] [--requests 1000]

It serves a base model, since a student's adapter is merged and costs the same. The exit code is 1
if a figure misses its mark.
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import psutil

from tests.support.judging import for_training, publish

_CHATS = 8
_TURNS = 20
_SHORT_REPLY = 2
_MIN_SPEEDUP = 3
_MAX_SLOWDOWN = 2
_MAX_MEMORY_GROWTH = 0.05
_MEGABYTE = 2**20
_SUBJECTS = ["whale", "storm", "lighthouse", "mermaid", "pirate", "harbour", "gull", "wreck"]
_BAD_BODIES = [
    "{",
    json.dumps({"model": "Nobody", "messages": [{"role": "user", "content": "Hello"}]}),
    json.dumps({"model": "Ada", "messages": [{"role": "user", "content": "word " * 20_000}]}),
    json.dumps({"model": "Ada", "messages": "Hello"}),
]


@dataclass(frozen=True)
class Sizes:
    """How much is asked."""

    tokens: int = 64
    """The cap of a reply where speed is measured."""
    repeats: int = 3
    requests: int = 1000


@dataclass(frozen=True)
class Answer:
    """One streamed reply."""

    text: str
    first_token_seconds: float
    prompt_tokens: int
    tokens: int


@dataclass(frozen=True)
class Server:
    """A client of the running endpoint."""

    url: str
    process: psutil.Process
    http: aiohttp.ClientSession

    async def ask(self, messages: list[Any], tokens: int, *, hang_up: bool = False) -> Answer:
        """Stream a reply, or with `hang_up` close the connection at its first chunk."""
        body = {"model": "Ada", "messages": messages, "max_tokens": tokens, "seed": 0}
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        started = time.perf_counter()
        first_token_seconds = 0.0
        events = []
        async with self.http.post(self.url, json=body, raise_for_status=True) as response:
            async for line in response.content:
                first_token_seconds = first_token_seconds or time.perf_counter() - started
                if hang_up:
                    response.close()
                    return Answer("", first_token_seconds, 0, 0)
                if line.startswith(b"data: {"):
                    events.append(json.loads(line.removeprefix(b"data: ")))
        usage = events.pop()["usage"]
        text = "".join(event["choices"][0]["delta"].get("content", "") for event in events)
        return Answer(text, first_token_seconds, usage["prompt_tokens"], usage["completion_tokens"])

    def cpu_seconds(self) -> float:
        """Return the processor time that the server has used."""
        return sum(self.process.cpu_times()[:2])


def main() -> None:
    """Run the three measurements."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="auto")
    for name, default in vars(Sizes()).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    sizes = Sizes(options.tokens, options.repeats, options.requests)
    with tempfile.TemporaryDirectory() as folder:
        missed = measure(Path(folder), options.model, options.dtype, sizes)
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


def measure(folder: Path, model: str, dtype: str, sizes: Sizes) -> list[str]:
    """Print the figures, and return the names of those that miss their marks."""

    async def run(url: str, process: psutil.Process) -> list[str]:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=1800)) as http:
            server = Server(f"{url}/chat/completions", process, http)
            await server.ask([_question(0)], _SHORT_REPLY)
            is_met = {
                "throughput": await _speedup(server, sizes) >= _MIN_SPEEDUP,
                "latency": await _slowdown(server, sizes) <= _MAX_SLOWDOWN,
                "memory": await _memory_growth(server, sizes) <= _MAX_MEMORY_GROWTH,
            }
        return [name for name, met in is_met.items() if not met]

    with _running_server(folder, model, dtype) as (url, process):
        return asyncio.run(run(url, process))


async def _speedup(server: Server, sizes: Sizes) -> float:
    """Compare new tokens a second, prompts included. No two chats have the same question."""
    rates = {}
    for chats in (1, _CHATS):
        started, cpu_started = time.perf_counter(), server.cpu_seconds()
        tokens = 0
        for repeat in range(sizes.repeats):
            questions = [_question(1000 * chats + 10 * repeat + chat) for chat in range(chats)]
            answers = await asyncio.gather(
                *(server.ask([each], sizes.tokens) for each in questions)
            )
            tokens += sum(answer.tokens for answer in answers)
        rates[chats] = tokens / (time.perf_counter() - started)
        cpu_rate = tokens / (server.cpu_seconds() - cpu_started)
        print(
            f"  {chats} at once: {tokens} tokens, {rates[chats]:.1f} a second, "
            f"{cpu_rate:.1f} a CPU-second"
        )
    speedup = rates[_CHATS] / rates[1]
    print(f"  {_CHATS} chats are {speedup:.2f} times as fast as one")
    return speedup


async def _slowdown(server: Server, sizes: Sizes) -> float:
    """Compare the median wait for the first token of the last turn with that of the second.

    A reply is drawn whole only before those two. The others are cut short, since decoding them
    would be most of the benchmark's time, and the first reply keeps the chat at its full length.
    """
    by_turn: list[list[Answer]] = [[] for _ in range(_TURNS)]
    for repeat in range(sizes.repeats):
        messages = []
        for turn, answers in enumerate(by_turn):
            messages.append(_question(2000 + 100 * repeat + turn))
            is_whole = turn in (0, _TURNS - 2)
            answers.append(await server.ask(messages, sizes.tokens if is_whole else _SHORT_REPLY))
            reply = (answers if is_whole else by_turn[0])[-1].text
            messages.append({"role": "assistant", "content": reply})
    waits = {}
    for turn in (2, _TURNS):
        answers = by_turn[turn - 1]
        waits[turn] = statistics.median(answer.first_token_seconds for answer in answers)
        length = statistics.median(answer.prompt_tokens for answer in answers)
        print(f"  turn {turn}: first token after {waits[turn]:.3f} s, {length:.0f} in the prompt")
    slowdown = waits[_TURNS] / waits[2]
    print(f"  turn {_TURNS} waits {slowdown:.2f} times as long as turn 2")
    return slowdown


async def _memory_growth(server: Server, sizes: Sizes) -> float:
    """Compare resident memory after all the requests with that after their first tenth."""
    outcomes: Counter[str] = Counter()
    places = asyncio.Semaphore(_CHATS)

    async def send(number: int) -> None:
        async with places:
            if number % 20 == 0:
                body = _BAD_BODIES[number // 20 % len(_BAD_BODIES)]
                async with server.http.post(server.url, data=body) as response:
                    assert response.status in (400, 404), response.status
                outcomes["refused"] += 1
            elif number % 20 == 10:
                await server.ask([_question(number)], 500, hang_up=True)
                outcomes["abandoned"] += 1
            else:
                await server.ask([_question(number)], _SHORT_REPLY)
                outcomes["answered"] += 1

    megabytes = []
    for tenth in range(10):
        numbers = range(sizes.requests * tenth // 10, sizes.requests * (tenth + 1) // 10)
        await asyncio.gather(*map(send, numbers))
        megabytes.append(server.process.memory_info().rss / _MEGABYTE)
    print(f"  {', '.join(f'{count} {outcome}' for outcome, count in outcomes.most_common())}")
    print(f"  resident MB after each tenth: {' '.join(f'{size:.0f}' for size in megabytes)}")
    return megabytes[-1] / megabytes[0] - 1


def _question(number: int) -> dict[str, str]:
    """Its number comes first, so that the prefix cache holds little of it."""
    subject = _SUBJECTS[number % len(_SUBJECTS)]
    return {"role": "user", "content": f"{number}. Tell me a long story about a {subject}."}


@contextmanager
def _running_server(folder: Path, model: str, dtype: str) -> Iterator[tuple[str, psutil.Process]]:
    publish(folder, for_training())
    job = {"output": "out", "datasets": ["chats.jsonl"], "students": {"small": {"model": model}}}
    job_file = folder / "job.yaml"
    job_file.write_text(json.dumps(job))
    command = [sys.executable, "-c", "from rolecast.cluster.local_entry import main; main()"]
    command += ["serve", str(job_file), "--student", "small-base", "--port", "0", "--dtype", dtype]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip() if process.stdout else ""
            assert url, "the server did not start"
            yield url, psutil.Process(process.pid)
        finally:
            process.terminate()


if __name__ == "__main__":
    main()
