"""Jobs on a short play, run through the real commands with a scripted model."""

import asyncio
import random
from pathlib import Path

import polars as pl
import yaml

from rolecast.engine.store.output import Output
from rolecast.jobs import generate, load_job, plan
from rolecast.jobs.generate import open_generation
from rolecast.schemas import StoppedEarly
from rolecast.schemas.requests import Reply
from tests.support.fake_provider import default_reply
from tests.support.scripted_executor import ScriptedExecutor

PLAY = Path(__file__).with_name("play.txt").read_text()


def write_job(folder, **keys):
    """A job on the short play, beside a copy of it. `recipes=None` takes the output's defaults."""
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.glob("*.txt")):
        (folder / "play.txt").write_text(PLAY)
    job = {"output": "out", "sources": ["*.txt"], "teacher": {"model": "fake"}}
    job |= {"recipes": {"role_gpt": {}, "context_instruct": {}}} | keys
    if job["recipes"] is None:
        del job["recipes"]
    (folder / "job.yaml").write_text(yaml.safe_dump(job))
    return folder / "job.yaml"


def read_table(folder, table):
    """Samples and rejects come without `run`, which differs between outputs that are equal."""
    rows = pl.read_parquet(folder / "out" / table)
    return rows.drop("run", strict=False) if table in ("samples", "rejects") else rows


class ScriptedJob:
    """`respond(request)` gives a text, a `Reply`, or None for random words fixed by the request."""

    def __init__(self, folder, respond=None, arrival=0):
        self.folder, self.respond = folder, respond
        self.requests = []
        self._arrival = random.Random(arrival)

    def generate(self, redraft=False, stopped=None, **keys):
        """Run `generate`. Afterwards, `requests` holds those of this run.

        With `stopped`, the run is stopped for that reason before it buys anything. If it ends
        because nearly all replies were rejected or no sample was made, `failure` holds the message.
        """
        self.requests = []
        self.failure = None
        job = self.load(**keys)

        def open_executor(output, *_):
            executor = self.executor(output)
            executor.stop(stopped)
            return executor

        try:
            return generate(job, redraft=redraft, executor_factory=open_executor)
        except StoppedEarly as stop:
            made_nothing = "replies were rejected" in str(stop) or "no sample was made" in str(stop)
            if not made_nothing or not stop.result:
                raise
            self.failure = str(stop)
            return stop.result

    def plan(self, *overrides):
        """Run `plan` on the latest job file."""
        return plan(load_job(self.folder / "job.yaml", overrides), executor_factory=self.executor)

    def replay(self, *overrides):
        """The pipeline of the latest job file, as far as the journal takes it."""
        job = load_job(self.folder / "job.yaml", overrides)
        with open_generation(job, executor_factory=self.executor) as (pipeline, _):
            return pipeline

    def load(self, **keys):
        job = load_job(write_job(self.folder, **keys))
        self.output = Output.at(job.output)
        return job

    def executor(self, output=None, *_):
        return ScriptedExecutor(output or self.output, self._complete)

    def table(self, name):
        return read_table(self.folder, name)

    def asked(self, text):
        return [request for request in self.requests if text in str(request.messages)]

    async def _complete(self, model, request):
        self.requests.append(request)
        for _ in range(self._arrival.randrange(20)):
            await asyncio.sleep(0)
        reply = self.respond(request) if self.respond else None
        if reply is None:
            schema = {"json_schema": {"schema": request.schema}}
            body = {"messages": request.messages, "n": request.attempt, "response_format": schema}
            reply = default_reply(body)
        return Reply(reply) if isinstance(reply, str) else reply
