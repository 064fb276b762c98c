"""Random histories of one job: edits, and between them runs that meet faults, caps and kills.

A history is played twice against the fake provider, once with no trouble and once with it. What
each play left after each edit is kept as a `Snapshot`, for the tests to compare.
"""

import copy
import json
import os
import random
import shutil
import threading
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from rolecast.engine.execution.inline import InlineExecutor
from rolecast.engine.hashing import uniform_hash
from rolecast.engine.store.journal import read_records
from rolecast.engine.store.output import Output
from rolecast.jobs import generate, judge, status
from rolecast.schemas.api import Price
from rolecast.schemas.errors import StoppedEarly
from tests.support.fake_batches import FakeBatches
from tests.support.fake_provider import USAGE_STYLES, default_reply, error
from tests.support.generation import PLAY, write_job

PRICE = Price(input=1, output=4)
MAX_IN_FLIGHT = 4
AMPLE_USD = 1000

_EDITS_IN_A_HISTORY = 2
_MAX_RUNS_TO_FINISH = 4
_TABLES = ("characters", "lines", "samples", "rejects", "scores")
_RECIPES = ("context_instruct", "plot_questions", "experiences", "protective", "personality")
_FAULTS = ("http500", "http503", "html", "error_in_200", "drop")
_FILE_CHANGES = ("replace", "rename", "unlink")
_NO_CREDIT = error(429, "No credit is left.", type="insufficient_quota")


@dataclass
class Version:
    """The job file's keys and the play's text, as one edit left them."""

    keys: dict
    play: str = PLAY


@dataclass
class Snapshot:
    """An output and the provider's books, once a version's job has finished."""

    tables: dict
    records: Counter
    """The journal's paid replies, by partition, key and added room."""
    paid_requests: int
    may_be_lost: int
    """The replies that were dropped on the way, and those that can have been in flight at kills."""


@dataclass
class Books:
    """The money after one run."""

    cap: float
    billed: float
    counted: float


def random_versions(rng):
    """Return a job, followed by what each of a few random edits makes of it."""
    recipes = {"role_gpt": {"samples": 3, "references": 1}, rng.choice(_RECIPES): {"samples": 2}}
    versions = [Version({"recipes": recipes, "cast": {"top": 2}, "splits": {"test": 0.4}})]
    for _ in range(_EDITS_IN_A_HISTORY):
        versions.append(_edited(versions, rng))
    return versions


def _edited(versions, rng):
    version = copy.deepcopy(versions[-1])
    keys = version.keys
    recipe = keys["recipes"][rng.choice(sorted(keys["recipes"]))]
    match rng.randrange(8):
        case 0:
            recipe["samples"] += 2
        case 1:
            recipe["samples"] = 1
        case 2:
            recipe["sampling"] = {"temperature": round(rng.random(), 2)}
        case 3:
            keys["recipes"][rng.choice(_RECIPES)] = {"samples": 2}
        case 4:
            keys["cast"]["top"] = 5 - keys["cast"]["top"]
        case 5:
            version.play = version.play.replace(" the ", " that ", rng.randint(1, 40))
        case 6:
            keys["filters"] = {"blocklist": ["perchance"]}
        case _:
            return versions[0] if len(versions) > 1 else _edited(versions, rng)
    return version


class KillSwitch:
    """Does to an output what `kill -9` would, at a chosen event, without a second process.

    The events are the provider's replies, and the renames and deletions of files. At the chosen one
    the output is copied, and the provider takes no more requests. The copy is put back afterwards.
    """

    def __init__(self, monkeypatch):
        self.events = Counter()
        self.fired = False
        self._target = None
        self._lock = threading.RLock()
        for name in _FILE_CHANGES:
            monkeypatch.setattr(os, name, partial(self._change_file, getattr(os, name)))

    def arm(self, folder, target=None):
        """Count events anew. `target` is a kind of event and its number."""
        self.events = Counter()
        self.fired = False
        self._target = target
        self._output = folder / "out"
        self._copy = folder / "as killed"

    def count(self, kind):
        with self._lock:
            self.events[kind] += 1
            if self._target == (kind, self.events[kind]):
                self.fired = True
                shutil.copytree(self._output, self._copy)

    def disarm(self):
        self._target = None
        if self.fired:
            shutil.rmtree(self._output)
            self._copy.rename(self._output)

    def _change_file(self, change, *arguments, **options):
        with self._lock:
            self.count("file")
            return change(*arguments, **options)


class ManyWorkers(InlineExecutor):
    """The inline executor, with several backends that share the quota as Ray's workers do."""

    def __init__(self, output, workers, budget_usd):
        super().__init__(output, budget_usd)
        self._workers = workers

    def start_model(self, spec):
        return _ManyBackends(super().start_model(spec), self._workers)


@dataclass
class _ManyBackends:
    """Both a model's handle and its backend, which gives each request to the next worker's."""

    handle: object
    workers: int
    backends: list = field(default_factory=list)

    def backend(self):
        self.backends = [self.handle.backend() for _ in range(self.workers)]
        return self

    async def complete(self, request, group):
        self.backends.append(self.backends.pop(0))
        return await self.backends[0].complete(request, group)

    def halt(self):
        for backend in self.backends:
            backend.halt()

    async def close(self):
        for backend in self.backends:
            await backend.close()

    def stop(self):
        self.handle.stop()


class Player:
    """Runs the versions of a job into one output. Use it as a context manager."""

    def __init__(self, folder, kill_switch, seed):
        settings = random.Random(f"settings {seed}")
        self.books = []
        self._judges = settings.random() < 0.4
        self._batches = settings.random() < 0.4
        self._folder = folder
        self._kill_switch = kill_switch
        self._random = random.Random(f"troubles {seed}")
        self._fault_chance = 0
        self._may_be_lost = 0
        self._provider = FakeBatches(
            respond=self._respond,
            fault=self._fault,
            intercept=lambda request, served: self._refusal_after_kill(),
            usage=settings.choice(sorted(USAGE_STYLES)),
            reasoning=settings.choice([0, 100, 300]),
        )

    def __enter__(self):
        self._provider.__enter__()
        return self

    def __exit__(self, *_):
        self._provider.__exit__()

    def play_calmly(self, version):
        """Run a version once, live, with one worker and no budget."""
        self._kill_switch.arm(self._folder)
        self._run(self._write(version, workers=1))
        return self._snapshot()

    def play_with_troubles(self, version, calm_events, calm_usd):
        """Run a version into a kill and a small cap, in any order, and then to its end."""
        rng = self._random
        self._fault_chance = rng.choice([0, 0.1, 0.2])
        for trouble in rng.choices(["kill", "cap", "kill and cap"], k=2):
            kind = rng.choice(sorted(calm_events))
            kill_at = (kind, rng.randint(1, calm_events[kind])) if "kill" in trouble else None
            counted = self.books[-1].counted if self.books else 0
            cap = max(counted, self.billed) + rng.uniform(0.2, 1.2) * calm_usd
            self._troubled_run(version, cap if "cap" in trouble else AMPLE_USD, kill_at)
        stops = []
        while stop := self._troubled_run(version, AMPLE_USD):
            stops.append(stop)
            assert len(stops) < _MAX_RUNS_TO_FINISH, stops
        return self._snapshot()

    @property
    def billed(self):
        return self._provider.usd(PRICE)

    def _troubled_run(self, version, cap, kill_at=None):
        """Run the job with any number of workers. Return why it stopped early, or None."""
        rng = self._random
        batch = {"rounds": 2, "then": "live"} if self._batches and rng.random() < 0.7 else None
        job = self._write(version, batch, workers=rng.randint(1, 4), budget_usd=cap)
        stop = None
        self._kill_switch.arm(self._folder, kill_at)
        try:
            self._run(job)
        except StoppedEarly as reason:
            stop = reason
        self._kill_switch.disarm()
        if self._kill_switch.fired:
            self._may_be_lost += MAX_IN_FLIGHT
        elif rng.random() < 0.1 and not self._may_be_lost and not status(job).batches:
            Output.at(self._folder / "out").ledger.remove_tree()
        self.books.append(Books(cap, self.billed, status(job).counted_usd))
        return stop

    def _run(self, job):
        generate(job, executor_factory=self._open_executor)
        if self._judges and set(self._table("samples")["split"]) != {"train"}:
            judge(job, executor_factory=self._open_executor)

    def _open_executor(self, *settings):
        self._executor = ManyWorkers(*settings)
        return self._executor

    def _write(self, version, batch=None, **keys):
        def model(name):
            limits = {"concurrency": MAX_IN_FLIGHT, "price": PRICE.model_dump()}
            return {"model": name, "base_url": self._provider.url} | limits

        self._folder.mkdir(exist_ok=True)
        (self._folder / "play.txt").write_text(version.play)
        keys["teacher"] = model("teacher") | {"batch": batch}
        if self._judges:
            rivals = {name: model(name) for name in ("rival", "other")}
            keys["judge"] = {"candidates": rivals, "questions": 4, "checks": 2}
        return write_job(self._folder, **version.keys | keys)

    def _respond(self, body):
        """Reply after a random delay, with a text that only the prompt decides. Some are bad."""
        self._kill_switch.count("reply")
        self._provider.latency = random.uniform(0, 0.004)
        asked = {key: body[key] for key in ("model", "messages", "response_format") if key in body}
        text = default_reply(asked)
        if "response_format" in body:
            return text
        draw = uniform_hash(json.dumps(asked))
        if draw < 0.15:
            return "I'm sorry, but I can't help with that request."
        return f"{text} Perchance." if draw < 0.4 else text

    def _fault(self, body):
        if refusal := self._refusal_after_kill():
            return refusal
        if random.random() >= self._fault_chance:
            return None
        fault = random.choice(_FAULTS)
        self._may_be_lost += fault == "drop"
        return fault

    def _refusal_after_kill(self):
        if not self._kill_switch.fired:
            return None
        # Refusals alone would not end a run that is waiting for a batch.
        self._executor.stop(StoppedEarly("killed"))
        return _NO_CREDIT

    def _table(self, name):
        """Read a table without what tells of its history: the run, and which try a call was."""
        rows = pl.read_parquet(self._folder / "out" / name).drop("run", strict=False)
        if "call_ids" not in rows.columns:
            return rows
        # A request that is sent before the model is known to reason needs a second try.
        without_try = pl.element().str.replace(r"-\d+$", "")
        return rows.with_columns(pl.col("call_ids").list.eval(without_try))

    def _snapshot(self):
        output = Output.at(self._folder / "out")
        records = Counter(
            (partition.parent.name, partition.name, record["key"], record.get("added_tokens", 0))
            for partition in output.journal.glob("*/*")
            for record in read_records(partition)
            if record["finish"] != "error"
        )
        tables = {name: self._table(name) for name in _TABLES if output.table(name).exists()}
        return Snapshot(tables, records, len(self._provider.requests), self._may_be_lost)
