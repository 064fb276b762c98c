"""Sending one request live before a batch, to learn at once what the endpoint refuses.

A batch reports one refused parameter in each round, and a round can take a day.
"""

from collections.abc import Callable, Iterable
from contextlib import closing
from copy import deepcopy
from typing import Any

from ....schemas.errors import BadInput
from ....schemas.requests import Reply, Request
from ...store.journal import Journal
from ...store.ledger import Ledger
from ...store.output import Output, new_run_id
from ..api.budget import WorkerBudget, record_overrun
from ..api.completions import CompletionReader
from ..api.endpoint import Endpoint
from ..api.errors import Failure, FailureCause, classify_error
from ..api.send_loop import read_reply
from .client import BatchClient
from .collect import BatchOutcome
from .pending import PendingRequest
from .stored_dialect import StoredDialect


class LiveTrial:
    """Buys one pending request of each form at the full price, and stores it like any other."""

    def __init__(
        self,
        output: Output,
        endpoint: Endpoint,
        client: BatchClient,
        stored_dialect: StoredDialect,
        budget: WorkerBudget | None,
    ) -> None:
        self._output = output
        self._spec = endpoint.spec
        self._client = client
        self._stored_dialect = stored_dialect
        self._budget = budget
        self._completions = CompletionReader(endpoint.spec)
        self._accepted_forms: set[frozenset[str]] = set()

    def run(
        self, requests: Iterable[PendingRequest], usd: float, should_stop: Callable[[], bool]
    ) -> BatchOutcome:
        """Try the forms that are new, within `usd`. A request that fails is left to the batch."""
        outcome = BatchOutcome()
        tried = set(self._accepted_forms)
        for pending in requests:
            if should_stop() or outcome.overrun:
                break
            form = _form(pending.request)
            if form in tried:
                continue
            size = self._stored_dialect.dialect.measure(pending.request)
            max_usd = self._budget.max_cost(size) if self._budget else 0.0
            if max_usd <= usd - outcome.stats.usd - outcome.lost_usd:
                tried.add(form)
                self._buy(pending, max_usd, should_stop, outcome)
        return outcome

    def _buy(
        self,
        pending: PendingRequest,
        max_usd: float,
        should_stop: Callable[[], bool],
        outcome: BatchOutcome,
    ) -> None:
        """Reserve the money, send the request, store its reply, and settle."""
        ledger = Ledger(self._output, f"{new_run_id()}-live")
        self._save_account(ledger, max_usd)
        try:
            reply = self._send_until_accepted(pending.request, should_stop)
        except BadInput:
            self._save_account(ledger, 0.0)
            raise
        if isinstance(reply, Failure):
            if reply.maybe_billed:
                outcome.lost_usd += max_usd
            else:
                self._save_account(ledger, 0.0)
            return
        self._store(pending, reply)
        self._accepted_forms.add(_form(pending.request))
        outcome.stats.count_bought(reply, self._spec.model)
        if self._budget:
            self._budget.pay(reply, self._stored_dialect.dialect.measure(pending.request))
            outcome.overrun = self._budget.overrun
        if outcome.overrun:
            record_overrun(ledger, outcome.overrun)
        self._save_account(ledger, reply.usd)

    def _send_until_accepted(
        self, request: Request, should_stop: Callable[[], bool]
    ) -> Reply | Failure:
        """Reword the request after each refusal, and keep the changes unless they led nowhere.

        An endpoint that takes only batches, as Azure has, refuses every wording.
        """
        dialect = deepcopy(self._stored_dialect.dialect)
        refusals: list[tuple[dict[str, Any], Failure]] = []
        while True:
            body = dialect.body(request)
            result = self._client.chat(body)
            if not isinstance(result, Failure):
                reply = read_reply(result, request, dialect.measure(request), self._completions)
                result = reply or classify_error(result.status, result.headers, result.body)
            if isinstance(result, Reply) or result.cause is not FailureCause.INVALID:
                break
            if should_stop() or not dialect.adapt(request, body, result):
                return result
            refusals.append((body, result))
        for body, refusal in refusals:
            self._stored_dialect.adapt(request, body, refusal)
        if isinstance(result, Reply):
            self._stored_dialect.dialect.observe(request, result)
        return result

    def _store(self, pending: PendingRequest, reply: Reply) -> None:
        folder = self._output.journal.joinpath(pending.character_id, pending.partition)
        with closing(Journal(folder, self._output.run_id)) as journal:
            journal.put(
                pending.key,
                reply,
                model=self._spec.model,
                source=self._spec.base_url,
                request=pending.request,
            )

    def _save_account(self, ledger: Ledger, usd: float) -> None:
        if self._budget:
            ledger.accounts["live"] = usd
            ledger.save()


def _form(request: Request) -> frozenset[str]:
    """The parts of a request that an endpoint may refuse whatever the prompt."""
    parts = {*request.sampling, *(request.sampling.get("extra_body") or ())}
    if request.schema:
        parts.add("response_format")
    if any(message["role"] == "system" for message in request.messages):
        parts.add("system")
    return frozenset(parts)
