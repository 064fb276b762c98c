"""The messages that a worker and the cluster's quota server exchange a few times a second."""

from dataclasses import dataclass, field
from typing import Literal

from ....schemas.errors import StoppedEarly

Unit = Literal["requests", "tokens"]
"""What a rate limit counts."""
Amounts = dict[Unit, float]
"""A limit, a rate, a cost or a credit in each unit."""

LEASE_SECONDS = 10.0
"""How long a grant is valid. A worker that is silent for longer is presumed dead."""


@dataclass(frozen=True, slots=True)
class ConfiguredLimits:
    """The limits that the job file sets for one endpoint, model and key."""

    endpoint_name: str
    per_minute: Amounts
    concurrency: int | None
    timeout: float
    hosted: bool = False
    """Reached over HTTPS, and so assumed not to be a private server with only a slot or two."""
    key_variable: str | None = None


@dataclass(slots=True)
class Traffic:
    """What one worker has sent and received since its last report."""

    requests: int = 0
    """Requests sent, less those that got a 429."""
    tokens: int = 0
    """The estimated tokens of those requests."""
    latencies: list[float] = field(default_factory=list)
    timeouts: int = 0
    rate_limited_epochs: list[float | None] = field(default_factory=list)
    """For each request that got a 429, the rate limiter's epoch when it was sent."""
    retry_after: float = 0.0
    """The longest pause that those 429s asked for, in seconds."""
    waited_for_slot: bool = False
    """Whether a request had to wait because all the worker's slots were in use."""


@dataclass(frozen=True, slots=True)
class Overrun:
    """A reply that was billed for more output tokens than were reserved for it."""

    endpoint_name: str
    billed_tokens: int
    max_tokens: int
    """The output cap that its request was sent with."""


@dataclass(frozen=True, slots=True)
class BudgetRequest:
    """The state of one worker's money, in USD."""

    spent: float
    reserved: float
    """The most that its requests in flight can cost."""
    spare: float
    """Money that it was granted and has neither spent nor reserved."""
    needed: float
    """The most that its next request can cost."""
    wanted: float
    """Spare money that would last it until its next report."""
    overrun: Overrun | None = None
    """The largest that it has met."""


@dataclass(frozen=True, slots=True)
class BudgetGrant:
    """The answer to a `BudgetRequest`."""

    total_usd: float
    """What the worker may spend in the whole run, including what it has spent."""
    scarce: bool = False
    """Money is short, so the worker must return what it has to spare."""
    error: StoppedEarly | None = None
    """Why no more money will be granted."""
    frozen: bool = False
    """Some worker has met an overrun, so nothing more may be reserved."""
    min_output_tokens: int = 0
    """What each request must reserve, at an endpoint that is known to bill past its output cap."""


@dataclass(frozen=True, slots=True)
class WorkerReport:
    """A worker's state and needs.

    Every report repeats all lasting state, so that a restarted quota server can rebuild its own.
    """

    worker: str
    limits: ConfiguredLimits
    header_limits: Amounts
    """Limits per minute, from the headers of the latest response since the last report."""
    demand: int
    """Requests waiting or in flight."""
    slots: int
    """Slots that it is using, or may use until it is told otherwise."""
    credit: Amounts
    """Rate-limit credit that it has left."""
    next_request_cost: Amounts | None
    """Set if its next request waits for nothing but credit."""
    traffic: Traffic
    budget: BudgetRequest | None
    """None if the model has no price."""
    notices: frozenset[str]
    """Messages for the user, which are shown when the run ends."""


@dataclass(frozen=True, slots=True)
class QuotaGrant:
    """The answer to a `WorkerReport`: the worker's share of slots, rate and money."""

    slots: int
    limited_units: tuple[Unit, ...]
    """The units in which requests need credit."""
    credit: Amounts
    delay: float
    """Seconds until that credit may be used."""
    epoch: float
    """The rate limiter's epoch. When it changes, all earlier credit is void."""
    report_interval: float
    """Seconds until the next report is due."""
    budget: BudgetGrant | None = None
    has_answered: bool = False
    """Whether the model at this URL has given any worker a reply."""
