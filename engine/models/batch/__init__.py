"""Buying replies at half price through the OpenAI Batch API.

`generation/batch_rounds.py` runs the rounds. In each, one batch takes this path:

1. `pending.py`: a replay writes the requests that the journal lacks into files. `live_trial.py`
   first buys one of each new form live. Of the rest, as many are chosen as the budget covers.
2. `batch_job.py`: those are written into a new folder under the output's `batches/`, with a record
   by which a later run finds the batch again.
3. `runner.py` reserves the most that the batch can cost in the ledger, submits it, and polls until
   it ends. Every call to the provider goes through `client.py`.
4. `collect.py` stores the replies in the journal. A refused request may teach `stored_dialect.py`
   another wording for the next round.
5. `runner.py` replaces the reservation with the true cost, and deletes the folder.

The order of the writes and calls in steps 3 to 5 is what makes a crash safe: the next run finds the
batch, buys nothing twice, and the ledger never shows less than was billed.

`client.py` and the modules that use it import `openai`, which takes a second, so code outside this
folder imports them only when it has a batch to handle.
"""
