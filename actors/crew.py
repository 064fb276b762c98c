"""The driver's pool of workers: it hands out shards on demand and gathers their counts."""

import signal
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError

from ..engine.progress import Display, say
from ..engine.shards import Outcome, Shard, Value
from ..engine.store.output import Output
from ..engine.tally import Tally
from ..schemas.errors import BadInput, StoppedEarly
from ..schemas.models import ModelSpec
from .models import Models
from .worker import Services, Worker

# A shard keeps at most 256 requests open, so a worker has work for a thousand or so at once.
_HEAVIEST_SHARD = 256
_LIGHTEST_SHARD = 4
_LOAD_A_WORKER = 1024
_MOST_WORKERS = 32
_POLL_SECONDS = 0.25


@contextmanager
def hired(output: Output, workers: int | None, budget_usd: float | None) -> Iterator["Crew"]:
    """A crew on the connected cluster. In the block, Ctrl-C and SIGTERM stop it cleanly."""
    crew = Crew(output, workers, budget_usd)
    with ExitStack() as stack:
        stack.callback(crew.close)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                former = signal.signal(number, lambda *_: crew.interrupt())
                stack.callback(signal.signal, number, former)
        yield crew


@dataclass
class _Hand:
    """A worker, with the weight of each shard that it is running and their latest counts."""

    actor: Any
    shards: dict[int, int] = field(default_factory=dict)
    tallies: dict[int, Tally] = field(default_factory=dict)
    report: Any = None

    @property
    def load(self) -> int:
        return sum(self.shards.values())


class Crew:
    """After a stop (budget, Ctrl-C, a teacher that is down), shards run from the journal alone.

    The caller publishes what they finish, and then raises `stopped`. Bad input is raised at once.
    """

    def __init__(self, output: Output, workers: int | None, budget_usd: float | None) -> None:
        self.stopped: BadInput | StoppedEarly | None = None
        self.spent = Tally()
        """The counts of all shards that ran live."""
        self._output = output
        cpus = int(ray.cluster_resources().get("CPU", 1))
        self._most_hands = workers or max(1, min(cpus, _MOST_WORKERS))
        self._hands: list[_Hand] = []
        self._models = Models(output, budget_usd)
        self._interrupted = self._halted = False

    def run(self, shards: Sequence[Shard[Value]], label: str) -> list[Outcome[Value]]:
        """Replay the shards, and buy for those that are unfinished. Outcomes come in order."""
        outcomes = self.replay(shards)
        unfinished = [number for number, outcome in enumerate(outcomes) if not outcome.finished]
        if not self.stopped:
            bought = self.buy([shards[number] for number in unfinished], label)
            for number, outcome in zip(unfinished, bought, strict=True):
                outcomes[number] = outcome
        return outcomes

    def replay(self, shards: Sequence[Shard[Value]], label: str = "") -> list[Outcome[Value]]:
        """Run from the journal alone. No model is started."""
        return self._work(shards, None, None)

    def buy(self, shards: Sequence[Shard[Value]], label: str) -> list[Outcome[Value]]:
        """Start the shards' models, and run with leave to buy what the journal lacks."""
        if self.stopped or not shards:
            return self.replay(shards)
        services = self._models.serve(model for shard in shards for model in shard.models)
        with Display(label, sum(shard.size for shard in shards)) as display:
            outcomes = self._work(shards, services, display)
        for outcome in outcomes:
            self.spent.add(outcome.tally)
        return outcomes

    def check(self, models: Sequence[ModelSpec]) -> None:
        """Raise now for a wrong key or URL that a later step would meet after others have spent."""
        self._models.check(models)

    def lower_budget(self, budget_usd: float) -> None:
        self._models.close()
        self._models = Models(self._output, budget_usd)

    def rest(self) -> None:
        """Stop the models before a long wait. They start again when they are next needed."""
        self._models.close()

    def interrupt(self) -> None:
        if self._interrupted:
            raise KeyboardInterrupt
        self._interrupted = True
        self.stopped = self.stopped or StoppedEarly("interrupted. Run again to go on from here.")

    def close(self) -> None:
        self._release()
        self._models.close()
        for hand in self._hands:
            ray.kill(hand.actor)

    def _work(
        self, shards: Sequence[Shard[Value]], services: Services | None, display: Display | None
    ) -> list[Outcome[Value]]:
        waiting = deque(enumerate(shards))
        running: dict[Any, tuple[_Hand, int]] = {}
        outcomes: dict[int, Outcome[Value]] = {}
        total, polled = Tally(), time.monotonic()
        try:
            while waiting or running:
                self._halt_if_stopped()
                while waiting and (hand := self._free_hand()):
                    number, shard = waiting.popleft()
                    hand.shards[number] = min(max(shard.size, _LIGHTEST_SHARD), _HEAVIEST_SHARD)
                    call = hand.actor.work.remote(number, shard, None if self.stopped else services)
                    running[call] = hand, number
                for call in ray.wait(list(running), timeout=_POLL_SECONDS)[0]:
                    hand, number = running.pop(call)
                    del hand.shards[number]
                    outcomes[number] = outcome = ray.get(call)
                    total.add(outcome.tally)
                    self.stopped = self.stopped or outcome.stop
                if isinstance(self.stopped, BadInput):
                    waiting.clear()
                if display and time.monotonic() - polled >= _POLL_SECONDS:
                    self._watch(total, display)
                    polled = time.monotonic()
        except RayError:
            # A fault in one shard must not lose the replies that others have paid for.
            self.stopped = self.stopped or StoppedEarly("a worker failed")
            self._halt_if_stopped()
            ray.wait(list(running), num_returns=len(running))
            raise
        if isinstance(self.stopped, BadInput):
            raise self.stopped
        if display:
            display.show(total)
            self._release()
        return [outcomes[number] for number in range(len(shards))]

    def _free_hand(self) -> _Hand | None:
        hand = min(self._hands, key=lambda hand: hand.load, default=None)
        if (hand is None or hand.shards) and len(self._hands) < self._most_hands:
            # Workers mostly wait, and must leave room for a local teacher on a small machine.
            actor = ray.remote(
                num_cpus=0.01, max_restarts=-1, max_task_retries=3, scheduling_strategy="SPREAD"
            )(Worker).remote(self._output)
            self._hands.append(hand := _Hand(actor))
        return hand if hand and hand.load < _LOAD_A_WORKER else None

    def _watch(self, finished: Tally, display: Display) -> None:
        """Gather the reports that have come, without waiting for a worker that is busy or dead."""
        now = Tally.of([finished])
        for hand in self._hands:
            if hand.report and ray.wait([hand.report], timeout=0)[0]:
                with suppress(RayError):
                    hand.tallies, stop = ray.get(hand.report)
                    self.stopped = self.stopped or stop
                hand.report = None
            hand.report = hand.report or hand.actor.report.remote()
            for number in hand.tallies.keys() & hand.shards.keys():
                now.add(hand.tallies[number])
        display.show(now)
        if not self.stopped and (message := now.hopeless()):
            self.stopped = StoppedEarly(message)

    def _halt_if_stopped(self) -> None:
        if self.stopped and not self._halted:
            self._halted = True
            if self._interrupted:
                say("Stopping once the replies in flight are stored. Ctrl-C again abandons them.")
            for hand in self._hands:
                hand.actor.halt.remote()

    def _release(self) -> None:
        for hand in self._hands:
            hand.tallies, hand.report = {}, None
        calls = [hand.actor.release.remote() for hand in self._hands]
        if calls:
            ray.wait(calls, num_returns=len(calls), timeout=10)
