"""The cases with several keys and a fallback. Rate limits bind them, and not the CPU."""

import json
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

import polars as pl

from .figures import Figure, at_least, at_most
from .processes import Simulator, start_server, start_simulator
from .trials import Benchmark, JobSize, Trial

_GATEWAY = "benchmarks.generation.key_gateway"
_NAMES = ("Ada", "Bruno", "Celeste", "Dmitri")
_LIMITS = "--rpm 300 --latency 0.5"
_PRICE = {"input": 1.0, "output": 4.0}
_FALLBACK_PRICE = {"input": 2.0, "output": 8.0}
_CAP_OVER_PLAN = 1.5
_OUTAGE_SECONDS = 60
_POLL_SECONDS = 0.5


def keys(benchmark: Benchmark) -> Iterator[Figure]:
    """The rate of three keys over that of one, when each has a limit that the headers state."""
    rates = []
    for count in (1, 3):
        with (
            _provider(benchmark, [_LIMITS] * count) as provider,
            _trial(benchmark, "keys", JobSize(4, 50 * count), provider.keys) as trial,
        ):
            trial.run("generate")
            seconds = max(account.counts()["span_s"] for account in provider.accounts)
            rates.append(provider.total("paid") / seconds)
        yield Figure(f"paid requests a second, {count} key(s)", f"{rates[-1]:.2f}")
    yield at_least("times the rate of one key", rates[1] / rates[0], 2.7, ".2f")


def failover(benchmark: Benchmark) -> Iterator[Figure]:
    """A provider that is killed for a minute, and one of whose three keys runs out of credit."""
    size = JobSize(4, 175)
    samples = benchmark.scaled(size).samples
    flags = [f"{_LIMITS} --quota {samples // 20}", _LIMITS, _LIMITS]
    with (
        _provider(benchmark, flags) as provider,
        _trial(benchmark, "failover", size, provider.keys | {"price": _PRICE}) as trial,
    ):
        spare = trial.simulator
        cap = json.loads(trial.run("plan", "--json").stdout)["usd"] * _CAP_OVER_PLAN
        fallback = [{"model": "spare", "base_url": spare.url, "price": _FALLBACK_PRICE}]
        settings = "--set", f"teacher.fallback={json.dumps(fallback)}", "--set", f"budget_usd={cap}"
        with provider.outage(samples // 3, _OUTAGE_SECONDS * benchmark.scale):
            trial.run("generate", *settings)
        received = provider.total("received") + spare.counts()["received"]
        trial.run("generate", *settings)
        again = provider.total("received") + spare.counts()["received"] - received
        billed = sum(account.billed(_PRICE) for account in provider.accounts)
        billed += spare.billed(_FALLBACK_PRICE)
        named = trial.table("calls").filter(teacher="spare").select(pl.len()).collect().item()

        yield at_least("samples kept", trial.kept(), samples)
        yield at_least("refusals of the key with no credit", provider.refusals_of_first_key(), 1)
        yield at_least("replies of the fallback", spare.counts()["paid"], 1)
        yield at_most("of those, not named so in `calls`", spare.counts()["paid"] - named, 0)
        after = provider.total("paid") - provider.paid_when_restored
        yield at_least("replies of the teacher once restored", after, 1)
        yield at_most(f"share of ${cap:.2f} on both bills", billed / cap, 1, ".1%")
        yield at_most("requests of a rerun", again, 0)


def _trial(
    benchmark: Benchmark, name: str, size: JobSize, teacher: dict[str, Any]
) -> AbstractContextManager[Trial]:
    """The characters are described, since reading the plays would take more CPU than the run."""
    names = _NAMES[: benchmark.scaled(size).characters]
    characters = {name: {"description": f"You are {name}, a lighthouse keeper."} for name in names}
    cast = {"characters": characters}
    return benchmark.trial(name, size, _LIMITS, teacher, sources=[], cast=cast)


class _Provider:
    """A gateway in front of one simulator for each key."""

    def __init__(self, accounts: Sequence[Simulator], lifetime: float) -> None:
        self.accounts = accounts
        self.paid_when_restored = sys.maxsize
        self._lifetime = lifetime
        self._variables = [f"BENCHMARK_KEY_{number}" for number in range(len(accounts))]
        os.environ.update({variable: f"simulated-{variable}" for variable in self._variables})
        self._gateway = ExitStack()
        self._url = self._start(port=0)

    @property
    def keys(self) -> dict[str, Any]:
        """The teacher's keys in a job that uses it."""
        return {"base_url": self._url, "api_key_env": self._variables}

    def total(self, name: str) -> int:
        """Add one of the simulators' counts up."""
        return sum(account.counts()[name] for account in self.accounts)

    def refusals_of_first_key(self) -> int:
        return self.accounts[0].counts()["http_429"]

    @contextmanager
    def outage(self, after_paid: int, seconds: float) -> Iterator[None]:
        """During the block, kill the gateway once this much is paid for, and restore it later."""
        ended = threading.Event()

        def kill_and_restore() -> None:
            while self.total("paid") < after_paid and not ended.is_set():
                ended.wait(_POLL_SECONDS)
            self.kill()
            ended.wait(seconds)
            self.paid_when_restored = self.total("paid")
            self._start(urlsplit(self._url).port or 0)

        with ThreadPoolExecutor(1) as thread:
            outage = thread.submit(kill_and_restore)
            try:
                yield
            finally:
                ended.set()
            outage.result()

    def kill(self) -> None:
        self._gateway.close()

    def _start(self, port: int) -> str:
        pairs = zip(self._variables, self.accounts, strict=True)
        accounts = [f"{os.environ[variable]}={account.url}" for variable, account in pairs]
        arguments = [str(port), str(self._lifetime), *accounts]
        return self._gateway.enter_context(start_server(_GATEWAY, arguments))


@contextmanager
def _provider(benchmark: Benchmark, flags_by_key: Sequence[str]) -> Iterator[_Provider]:
    lifetime = 3 * benchmark.limit
    with ExitStack() as stack:
        accounts = []
        for seed, flags in enumerate(flags_by_key, 1):
            # With one seed they would give the same replies, which are dropped as shared.
            arguments = [*flags.split(), "--seed", str(seed)]
            simulator = start_simulator(arguments, lifetime)
            accounts.append(stack.enter_context(simulator))
        provider = _Provider(accounts, lifetime)
        stack.callback(provider.kill)
        yield provider
