"""How many requests a shard keeps in flight, and what it reports while it waits."""

import asyncio

from rolecast.engine.execution import shard
from tests.support.generation import ScriptedJob

RECIPE = """
from rolecast.engine.recipes.interface import Batch, Candidate

async def sums(role, options, teacher):
    def candidate(number):
        question = f"What is {number} doubled?"
        messages = [{"role": "user", "content": question}]
        answer = lambda attempt: teacher.ask(messages, slot=str(number), attempt=attempt)
        return Candidate(str(number), question, answer, distinct=True)

    def batch(number):
        async def fetch(attempt):
            await teacher.ask([{"role": "user", "content": "Go on."}], slot=f"batch{number}")
            return [candidate(number + index) for index in range(3)]

        return Batch(f"batch{number}", 3, fetch)

    for number in range(0, 300, 3):
        yield batch(number)
"""


class SlowJob(ScriptedJob):
    """Its teacher answers only when the shards have sent all that they can."""

    def __init__(self, folder):
        super().__init__(folder)
        self.in_flight = []
        self.peak = self.peak_of_batches = 0

    def executor(self, output=None, *_):
        self.latest_executor = super().executor(output)
        return self.latest_executor

    async def _complete(self, model, request):
        self.in_flight.append(request)
        self.peak = max(self.peak, len(self.in_flight))
        batches = sum(each.messages[-1]["content"] == "Go on." for each in self.in_flight)
        self.peak_of_batches = max(self.peak_of_batches, batches)
        for _ in range(50):
            await asyncio.sleep(0)
        self.in_flight.remove(request)
        return await super()._complete(model, request)


def run_sums(folder, monkeypatch, per_worker, characters=1):
    monkeypatch.setattr(shard, "_PENDING_PER_WORKER", per_worker)
    monkeypatch.setattr(shard, "_MIN_PENDING_PER_SHARD", 2)
    folder.mkdir(exist_ok=True)
    (folder / "sums.py").write_text(RECIPE)
    job = SlowJob(folder)
    recipes = {"sums": {"samples": 30, "use": "sums.py:sums"}}
    job.generate(recipes=recipes, cast={"top": characters})
    return job


def test_a_lone_shard_fills_its_worker_and_a_batch_counts_as_one_request(tmp_path, monkeypatch):
    job = run_sums(tmp_path, monkeypatch, per_worker=6)
    assert job.peak_of_batches == 6
    assert job.peak < 2 * 6


def test_the_requests_in_flight_change_neither_the_bill_nor_the_table(tmp_path, monkeypatch):
    narrow = run_sums(tmp_path / "narrow", monkeypatch, per_worker=2, characters=2)
    wide = run_sums(tmp_path / "wide", monkeypatch, per_worker=1024, characters=2)
    assert narrow.peak < 8 < wide.peak
    assert sorted(map(repr, narrow.requests)) == sorted(map(repr, wide.requests))
    assert narrow.table("samples").equals(wide.table("samples"))


def test_a_conversation_reports_the_turns_that_it_still_needs(tmp_path):
    turns_left = []

    class Watched(SlowJob):
        async def _complete(self, model, request):
            running, _ = await self.latest_executor._worker.report()
            turns_left.extend(
                turns for stats in running.values() for turns in +stats.open_conversations
            )
            return await super()._complete(model, request)

    job = Watched(tmp_path)
    job.generate(recipes={"chats": {"samples": 1}}, cast={"top": 1})
    assert len(turns_left) >= 6
    assert turns_left == list(range(len(turns_left), 0, -1))
    assert job.latest_executor.spent.timed_turns == len(turns_left)
    assert not job.latest_executor.spent.open_conversations
