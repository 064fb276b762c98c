"""Models behind any OpenAI-compatible endpoint, used within its limits and the run's budget.

Before a run, `preflight.py` checks the `endpoint.py:Endpoint`. Then one request takes this path
through a worker:

1. `backend.py` receives it, and chooses among the model's keys and fallbacks, each a `client.py`.
2. `admission.py` holds it until the worker has a concurrency slot, rate-limit credit and money.
3. `send_loop.py` sends it: `dialect.py` builds the body, and `connection.py` posts it.
4. `completions.py` reads the reply and `usage.py` its bill, or `errors.py` classifies the failure.
5. After a failure, `dialect.py` may reword the request. Otherwise `health.py` decides whether to
   retry from step 2, to reject this request, or to give up the key.

Slots, credit and money belong to the whole cluster. A few times a second, each worker's queue
sends a report (`protocol.py`) to the one server in `quota.py`, which answers with a share of each:

- `concurrency.py`: how many requests may be in flight;
- `rate_limit.py`: how many requests and tokens may be sent each second;
- `budget.py`: how much may be spent under `budget_usd`.

Requests are spread evenly over each second. A worker sends its own in order, and a retry keeps its
place, so a character's requests stay together for the provider's prompt cache. If the quota server
dies, Ray replaces it, and it learns the limits again. A dead worker's share returns after 10 s.
"""
