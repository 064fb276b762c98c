"""A small job in batch mode, and the fixtures that run it against `FakeBatches`."""

import pytest

from rolecast.engine.execution.inline import InlineExecutor
from rolecast.engine.models.batch.collect import BatchOutcome
from rolecast.engine.models.batch.live_trial import LiveTrial
from rolecast.engine.store.journal import read_records
from rolecast.engine.store.ledger import spent_usd
from rolecast.engine.store.output import Output
from rolecast.engine.store.table_files import published_rows
from rolecast.jobs import generate
from rolecast.schemas import StoppedEarly
from rolecast.schemas.api import Price
from tests.support.fake_batches import FakeBatches
from tests.support.generation import read_table, write_job

PRICE = Price(input=1, output=4)
ROLE_GPT = {"role_gpt": {"samples": 10, "references": 1}}
CHARACTERS = 3
"""The size of the first batch, which drafts the profiles."""
SAMPLES = 30
"""The size of the second batch."""
NO_WAIT = {"retry-after-ms": "1"}


class BatchRun:
    """Runs `generate` on the inline executor, against a provider that takes batches."""

    def __init__(self, folder, provider):
        self.folder = folder
        self.provider = provider
        self.output = Output.at(folder / "out")

    def __call__(self, teacher=None, **keys):
        """Run the job with these changes. Return why it stopped early, or None."""
        keys["output"] = str(self.output.root)
        job = write_batch_job(self.folder, self.provider, teacher, **keys)
        self.stopped = None
        try:
            self.result = generate(job, executor_factory=self._open_executor)
        except StoppedEarly as stop:
            self.stopped = stop
            return str(stop)
        return None

    def interrupt_second_batch(self):
        """Run the job, and stop it while its second batch is in progress."""

        def stop_at_second_batch(request, served):
            if len(self.provider.batches) == 2:
                self.provider.holding = True
                self.executor.stop(StoppedEarly("interrupted."))

        self.provider.intercept = stop_at_second_batch
        assert "1 batch goes on at the provider" in self()
        self.provider.intercept = None
        self.provider.holding = False

    def table(self, name):
        """Read a published table."""
        return read_table(self.folder, name)

    def records(self):
        """Return every record in the journal."""
        partitions = self.output.journal.glob("*/*")
        return [record for partition in partitions for record in read_records(partition)]

    def assert_complete_and_paid_once(self):
        """Check that all samples are published, no reply was bought twice, and no batch is open."""
        assert published_rows(self.output, "samples") == SAMPLES
        assert len(self.provider.requests) == len(self.records()) == CHARACTERS + SAMPLES
        assert spent_usd(self.output) == pytest.approx(self.provider.usd(PRICE))
        assert not list(self.output.root.glob("batches/*/"))

    def _open_executor(self, output, workers, budget_usd):
        self.executor = InlineExecutor(output, budget_usd)
        return self.executor


def write_batch_job(folder, provider, teacher=None, **keys):
    """Write the job file. `teacher` changes the teacher's keys, and `keys` the job's."""
    usual = {"model": "fake", "base_url": provider.url, "batch": True, "price": PRICE.model_dump()}
    keys = {"teacher": usual | (teacher or {}), "recipes": ROLE_GPT, "workers": 1} | keys
    return write_job(folder, **keys)


def is_answer(body):
    """Return whether a request asks for a sample's answer, rather than for a profile."""
    return "response_format" not in body


def creates_batch(request):
    """Return whether an HTTP request is the call that creates a batch."""
    return request.method == "POST" and request.path == "/v1/batches"


def skip_live_trial(monkeypatch):
    """Send every request in a batch. `test_live_trial.py` tests the ones that go first, live."""
    monkeypatch.setattr(LiveTrial, "run", lambda *_: BatchOutcome())


@pytest.fixture(name="provider")
def provider_fixture(monkeypatch):
    skip_live_trial(monkeypatch)
    with FakeBatches() as provider:
        yield provider


@pytest.fixture(name="run")
def run_fixture(tmp_path, provider):
    return BatchRun(tmp_path, provider)


@pytest.fixture(name="interrupted")
def interrupted_fixture(run):
    """A run that was stopped while its second batch was in progress."""
    run.interrupt_second_batch()
    return run
