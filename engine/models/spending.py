"""What the journal's replies cost, and making sure that the ledger counts no less.

The ledger lacks what was bought before a model had a `price`, and all that it held if it has been
deleted. Both are found in the journal, and are entered in a ledger file of their own.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from ...schemas.api import Price
from ...schemas.job import Job
from ..store.calls import read_columns
from ..store.journal import read_records
from ..store.ledger import EPSILON_USD, Ledger, spent_usd
from ..store.output import Output
from ..store.storage.storage_path import StoragePath, in_parallel
from .batch.batch_job import open_batches

_LEDGER_NAME = "journal"
_UNRECORDED_ACCOUNT = "replies in no other file"

_Prices = Mapping[tuple[str, str], Price]
"""By the model's name and URL."""


@dataclass
class Spending:
    """A number of replies, with the tokens and dollars that they cost."""

    replies: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0

    def add(self, other: "Spending") -> None:
        """Add another total to this one."""
        self.replies += other.replies
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.usd += other.usd


@dataclass
class JournalSpending:
    """The cost of an output's replies. One that was bought without a price has today's."""

    by_step: dict[str, Spending] = field(default_factory=dict)
    priced_later: dict[str, float] = field(default_factory=dict)
    """The USD of the replies that were bought without a price, by model and URL."""

    @classmethod
    def read(cls, job: Job, output: Output) -> "JournalSpending":
        """Total the replies of all characters and all runs into the output."""
        spending = cls()
        partitions = sorted(output.journal.glob("*/*"))
        totals = in_parallel(partial(_total_partition, _prices(job)), partitions)
        for partition, (total, priced_later) in zip(partitions, totals, strict=True):
            if total.replies:
                spending.by_step.setdefault(partition.name, Spending()).add(total)
            for name, usd in priced_later.items():
                spending.priced_later[name] = spending.priced_later.get(name, 0.0) + usd
        return spending

    @classmethod
    def from_calls(cls, job: Job, output: Output) -> "JournalSpending | None":
        """Total the `calls` table instead. None if it cannot be read, or lacks a reply's price."""
        import polars as pl  # `status` must start quickly, and needs it only after a run.

        names = ["recipe", "teacher", "endpoint"]
        amounts = ["input_tokens", "output_tokens", "usd"]
        calls = read_columns(output, [*names, *amounts])
        if calls is None:
            return None
        groups = pl.DataFrame(calls).group_by(names, is_priced=pl.col("usd") > 0)
        totals = groups.agg(pl.len(), pl.col(amounts).sum()).sort(names)
        prices = _prices(job)
        spending = cls()
        for step, model, url, is_priced, replies, sent, written, usd in totals.iter_rows():
            if not is_priced and (model, url) in prices and prices[model, url].of(sent, written):
                return None
            spending.by_step.setdefault(step, Spending()).add(Spending(replies, sent, written, usd))
        return spending

    @property
    def usd(self) -> float:
        """The cost of all steps."""
        return sum((total.usd for total in self.by_step.values()), 0.0)

    def ledger(self, output: Output) -> Ledger:
        """Return the ledger with accounts for what it lacks, which are not saved yet."""
        ledger = Ledger(output, _LEDGER_NAME)
        accounts = ledger.accounts
        recorded = ledger.total - sum(accounts.values())
        unrecorded = self.usd - sum(self.priced_later.values()) - recorded
        # It is never lowered, or later runs' lost replies would cancel it out.
        if unrecorded > accounts.get(_UNRECORDED_ACCOUNT, 0.0) + EPSILON_USD:
            accounts[_UNRECORDED_ACCOUNT] = unrecorded
        accounts |= self.priced_later
        return ledger


def counted_usd(job: Job, output: Output) -> float:
    """Return what counts against `budget_usd`. Nothing is written."""
    if not _prices(job):
        return spent_usd(output)
    return JournalSpending.read(job, output).ledger(output).total


def reconcile_ledger(job: Job, output: Output) -> None:
    """Under `budget_usd`, enter in the ledger all that it lacks.

    Call it before the executor checks or starts a model, which is when it reads the ledger.
    """
    if job.budget_usd is None:
        return
    ledger = JournalSpending.read(job, output).ledger(output)
    if ledger.accounts:
        ledger.save()
    for batch in open_batches(output):
        batch.reserve()


def _prices(job: Job) -> _Prices:
    models = [job.teacher, *job.models("generate"), *job.filters.models, *job.models("judge")]
    models = [each for model in models if model for each in model.with_fallbacks()]
    return {(model.model, model.base_url): model.price for model in models if model.price}


def _total_partition(prices: _Prices, partition: StoragePath) -> tuple[Spending, dict[str, float]]:
    """Return a partition's total, and the part of it that had no price, by model and URL."""
    total = Spending()
    priced_later: dict[str, float] = defaultdict(float)
    for record in read_records(partition):
        tokens = record["input_tokens"], record["output_tokens"]
        usd = record["usd"]
        if not usd and (price := prices.get((record["model"], record["source"]))):
            usd = price.of(*record.get("token_bounds", tokens))
            priced_later[f"{record['model']} at {record['source']}"] += usd
        total.add(Spending(1, *tokens, usd))
    return total, priced_later
