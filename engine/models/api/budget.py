"""The hard cap on spending, `budget_usd`.

The quota server's `Budget` leases money to workers in blocks, and saves each block in the ledger
before the worker learns of it. So after a crash the ledger shows no less than was billed.

Each worker spends from its `WorkerBudget`. It reserves the most that a request can cost before
sending it, pays the true cost when the reply arrives, and releases the reservation. In every report
it returns the money that it will not need soon.

Near the cap, money is marked as scarce, and workers keep only enough for their next request. The
run stops when one worker's next request does not fit and no worker holds money that could return.

A reply that is billed past its output cap shows that reservations are too small. The money is then
frozen, and the run stops once the replies in flight are paid. Later runs reserve more.
"""

import math
from dataclasses import replace

from ....schemas.api import Price
from ....schemas.errors import BadInput, OutOfBudget, StoppedEarly
from ....schemas.requests import Reply
from ...store.ledger import Ledger
from .dialect import RequestSize
from .endpoint import Endpoint
from .protocol import LEASE_SECONDS, BudgetGrant, BudgetRequest, Overrun
from .usage import ASSUMED_TOKENS_PER_BYTE, max_input_tokens

MAX_JUDGING_SHARE = 0.5
"""The largest share of the money left that generating sets aside for judging."""

_EPSILON_USD = 1e-12
"""Sums of floats that should be equal differ by less."""
_SCARCE_SECONDS = 1
"""How long money counts as scarce after a worker's need could not be met."""

_MAX_TOKENS_PER_BYTE = 1.0
"""No tokeniser makes more. It is assumed until the first reply."""
_RESERVE_DENSITY_MARGIN = 1.5
_LOST_REPLY_DENSITY_MARGIN = 1.1
_OVERRUN_MARGIN = 2
_CAP_TOLERANCE_TOKENS = 4
"""Some servers count a reply's closing tokens on top of its cap."""
_TEMPLATE_BYTES = 100
"""Added to a prompt's size, or the template's tokens would inflate a short prompt's density."""

_WANTED_SHARE_OF_RESERVED = 0.25
_WANTED_REPORT_INTERVALS = 3
"""A worker wants to have this many intervals' spending to spare, or that share of its reserve."""


class BilledPastCap(StoppedEarly):
    """The run stopped because a reply was billed past its output cap."""


class Budget:
    """All the money of a run, over every model and worker."""

    def __init__(self, ledger: Ledger, cap: float | None, now: float) -> None:
        self._ledger = ledger
        self._cap = math.inf if cap is None else cap
        self._lease_expires_at = dict.fromkeys(ledger.accounts, now + LEASE_SECONDS)
        """For each worker that holds money which may yet come back, when its lease ends."""
        self._scarce_until = -math.inf
        self._overrun: Overrun | None = None
        """The first one under a cap, which froze the money."""
        self._overrun_told = False

    def grant(
        self, worker: str, endpoint_name: str, request: BudgetRequest, now: float
    ) -> BudgetGrant:
        """Take back what the worker returns, and lease it more if it is running low."""
        must_save = False
        if request.overrun:
            must_save = record_overrun(self._ledger, request.overrun)
            if self._cap < math.inf:
                self._overrun = self._overrun or request.overrun
        return replace(
            self._lease(worker, request, now, must_save),
            frozen=self._overrun is not None,
            min_output_tokens=self._ledger.min_output_tokens.get(endpoint_name, 0),
        )

    def notices(self) -> list[str]:
        """Return the message of an overrun that came too late to stop any request."""
        if self._overrun is None or self._overrun_told:
            return []
        return [_describe_overrun(self._overrun, self._ledger, self._cap)]

    def _lease(
        self, worker: str, request: BudgetRequest, now: float, must_save: bool
    ) -> BudgetGrant:
        accounts = self._ledger.accounts
        previous = accounts.get(worker, 0.0)
        kept = request.spent + request.reserved + request.spare
        accounts[worker] = kept
        self._lease_expires_at = {
            other: expires_at
            for other, expires_at in self._lease_expires_at.items()
            if expires_at > now and other != worker
        }
        available = self._cap - self._ledger.total

        if self._overrun or request.needed > request.spare + available:
            self._scarce_until = now + _SCARCE_SECONDS
            block = 0.0
        else:
            block = self._block_size(request, available)
        accounts[worker] = kept + block
        holds_unspent = request.reserved + request.spare + block > _EPSILON_USD
        if holds_unspent:
            self._lease_expires_at[worker] = now + LEASE_SECONDS

        # A higher figure must be on disk before it is spent. A lower one may wait to be final.
        increased = block > 0 or kept > previous + _EPSILON_USD
        settled = kept != previous and not holds_unspent
        if increased or settled or must_save:
            try:
                self._ledger.save()
            except (OSError, BadInput) as error:
                message = f"cannot write the ledger ({error}). Mend that and run again."
                return BudgetGrant(kept, error=StoppedEarly(message))

        if self._overrun and request.needed and not self._lease_expires_at:
            self._overrun_told = True
            overbilled = overrun_error(self._overrun, self._ledger, self._cap)
            return BudgetGrant(kept, scarce=True, error=overbilled)
        if request.needed > available and not self._lease_expires_at:
            out_of_budget = out_of_budget_error(self._ledger.total, self._cap)
            return BudgetGrant(kept, scarce=True, error=out_of_budget)
        return BudgetGrant(kept + block, scarce=now < self._scarce_until)

    def _block_size(self, request: BudgetRequest, available: float) -> float:
        """What the worker needs, and of what it wants, up to half an equal share of the rest."""
        if request.spare >= max(request.needed, request.wanted / 2):
            return 0.0
        workers = len(self._lease_expires_at) + 1
        fair_share = available / (2 * workers)
        top_up = min(request.wanted - request.spare, fair_share)
        return max(request.needed - request.spare, top_up, 0)


class WorkerBudget:
    """One worker's money. A request is sent only if the most that it can cost is reserved."""

    def __init__(self, price: Price, endpoint_name: str, notices: set[str]) -> None:
        self.scarce = False
        """Whether the cluster is short of money, so that asking for more at once is useless."""
        self.min_output_tokens = 0
        """What each request reserves, if the endpoint is known to bill past its output cap."""
        self.overrun: Overrun | None = None
        """The largest that this worker has met."""
        self._reported_overrun: Overrun | None = None
        self._frozen_by_server = False
        self._price = price
        self._endpoint_name = endpoint_name
        self._notices = notices
        self._granted = 0.0
        self._spent = 0.0
        self._spent_at_last_report = 0.0
        self._reserved = 0.0
        self._reservations = 0
        self._max_density = 0.0
        """The most input tokens per byte that any reply was billed for."""

    @classmethod
    def of(cls, endpoint: Endpoint, notices: set[str]) -> "WorkerBudget | None":
        """Return a budget for an endpoint that has a price. Its messages go into `notices`."""
        price = endpoint.spec.price
        return cls(price, endpoint.name, notices) if price else None

    @property
    def frozen(self) -> bool:
        """Whether nothing may be reserved: after an overrun, only the server can allow it."""
        return self._frozen_by_server or self.overrun is not self._reported_overrun

    def max_cost(self, size: RequestSize) -> float:
        """Return the most that a request of this size can cost, in USD."""
        if self._max_density:
            density = max(ASSUMED_TOKENS_PER_BYTE, _RESERVE_DENSITY_MARGIN * self._max_density)
        else:
            density = _MAX_TOKENS_PER_BYTE
        return self._price.of(max_input_tokens(size, density), self._max_output_tokens(size))

    def can_afford(self, usd: float) -> bool:
        """Return whether the spare money covers this amount."""
        return usd <= self._spare + _EPSILON_USD

    def reserve(self, usd: float) -> None:
        """Set money aside for a request that is about to be sent."""
        self._reserved += usd
        self._reservations += 1

    def release(self, usd: float) -> None:
        """Undo a reservation, once its request has ended."""
        self._reservations -= 1
        # Exactly zero after the last one, whatever rounding errors have added up.
        self._reserved = self._reserved - usd if self._reservations else 0.0

    def pay(self, reply: Reply, size: RequestSize) -> None:
        """Count a reply's cost, and learn from its bill what later requests can cost."""
        self._spent += reply.usd
        density = reply.input_tokens / (size.prompt_bytes + _TEMPLATE_BYTES)
        self._max_density = max(self._max_density, density)
        billed_tokens = reply.token_bounds[1] if reply.token_bounds else reply.output_tokens
        if billed_tokens > reply.output_tokens:
            self._notices.add(
                f"{self._endpoint_name} leaves tokens out of `usage`, so such replies are priced "
                "at their output cap. Its bill may be lower."
            )
        largest = self.overrun.billed_tokens if self.overrun else 0
        if billed_tokens > max(self._max_output_tokens(size), largest) and self._price.output:
            self.overrun = Overrun(self._endpoint_name, billed_tokens, size.max_tokens)

    def pay_for_lost_reply(self, size: RequestSize) -> None:
        """Count a request that may have been billed, as if its reply had filled the cap."""
        if self._max_density:
            padded_bytes = size.prompt_bytes + _TEMPLATE_BYTES
            input_tokens = padded_bytes * _LOST_REPLY_DENSITY_MARGIN * self._max_density
        else:
            input_tokens = size.prompt_bytes * _MAX_TOKENS_PER_BYTE
        likely_cost = self._price.of(math.ceil(input_tokens), self._max_output_tokens(size))
        self._spent += min(likely_cost, self.max_cost(size))

    def build_request(self, needed: float, busy: bool) -> BudgetRequest:
        """Give up the money that is not needed soon, and say how much is."""
        recently_spent = self._spent - self._spent_at_last_report
        self._spent_at_last_report = self._spent
        wanted = 0.0
        if busy:
            wanted = needed + max(
                _WANTED_SHARE_OF_RESERVED * self._reserved,
                _WANTED_REPORT_INTERVALS * recently_spent,
            )
        if self.scarce:
            spare = needed if self.can_afford(needed) else 0.0
        else:
            spare = min(self._spare, 2 * wanted)
        self._granted = self._spent + self._reserved + spare
        self._frozen_by_server = self.frozen
        self._reported_overrun = self.overrun
        return BudgetRequest(self._spent, self._reserved, spare, needed, wanted, self.overrun)

    def apply_grant(self, grant: BudgetGrant) -> None:
        """Adopt the quota server's answer to the last request."""
        self._granted = grant.total_usd
        self.scarce = grant.scarce
        self._frozen_by_server = grant.frozen
        self.min_output_tokens = grant.min_output_tokens

    def _max_output_tokens(self, size: RequestSize) -> int:
        return max(size.max_tokens + _CAP_TOLERANCE_TOKENS, self.min_output_tokens)

    @property
    def _spare(self) -> float:
        if self.frozen:
            return 0.0
        return max(0.0, self._granted - self._spent - self._reserved)


def record_overrun(ledger: Ledger, overrun: Overrun) -> bool:
    """Make later requests to the endpoint reserve more. Return whether the ledger changed."""
    return ledger.reserve_at_least(overrun.endpoint_name, _OVERRUN_MARGIN * overrun.billed_tokens)


def overrun_error(overrun: Overrun, ledger: Ledger, cap: float) -> BilledPastCap:
    """Build the error that ends a run in which a reply was billed past its output cap."""
    remedy = "Run again" if ledger.total < cap else "Raise budget_usd and run again"
    return BilledPastCap(f"{_describe_overrun(overrun, ledger, cap)} {remedy} to go on.")


def with_judging_share(stop: StoppedEarly, judging_usd: float) -> StoppedEarly:
    """Explain, in an error that gives the cap, why that is lower than `budget_usd`."""
    if not judging_usd or not isinstance(stop, OutOfBudget | BilledPastCap):
        return stop
    return type(stop)(f"{stop} The other ${judging_usd:.4g} of budget_usd is kept for judging.")


def _describe_overrun(overrun: Overrun, ledger: Ledger, cap: float) -> str:
    excess = f", which is ${ledger.total - cap:.4g} too much" if ledger.total > cap else ""
    return (
        f"{overrun.endpoint_name} billed {overrun.billed_tokens:,} output tokens for a reply that "
        f"was capped at {overrun.max_tokens:,}. With the replies then in flight, "
        f"${ledger.total:.4g} of ${cap:g} is spent{excess}. Its requests will now reserve "
        f"{ledger.min_output_tokens[overrun.endpoint_name]:,} tokens each."
    )


def out_of_budget_error(spent: float, cap: float) -> OutOfBudget:
    """Build the error that ends a run whose next request could pass the cap."""
    return OutOfBudget(
        f"budget_usd is used up: ${spent:.4g} of ${cap:g} is spent, and the next request could "
        "pass the cap. Raise budget_usd and run again to go on."
    )
