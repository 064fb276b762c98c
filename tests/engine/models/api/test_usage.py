from contextlib import closing

import pytest

from rolecast.engine.models.api.dialect import RequestSize
from rolecast.engine.models.api.usage import billed_reply
from rolecast.engine.store.journal import Journal
from rolecast.schemas.api import Price

SIZE = RequestSize(prompt_bytes=400, messages=1, max_tokens=256)
PRICE = Price(input=1e6, output=1e6)
"""A dollar a token."""


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"input_tokens": 90, "output_tokens": 30}, (90, 30)),
        ({"input_tokens": 10, "cache_read_input_tokens": 80, "output_tokens": 30}, (90, 30)),
        ({"prompt_tokens": 90, "completion_tokens": 30, "reasoning_tokens": 100}, (90, 130)),
        ({"prompt_tokens": 90, "completion_tokens": 30, "reasoning_tokens": 20}, (90, 50)),
        ({"prompt_tokens": 90, "completion_tokens": 250, "reasoning_tokens": 200}, (90, 256)),
        ({"prompt_tokens": 90, "completion_tokens": 0, "total_tokens": 190}, (90, 100)),
        ({"prompt_tokens": 90, "completion_tokens": 0}, (90, 0)),
    ],
)
def test_reported_tokens_are_read_under_any_name(usage, tokens):
    reply = billed_reply("", "stop", usage, SIZE, PRICE)
    assert (reply.input_tokens, reply.output_tokens) == tokens
    assert (reply.usd, reply.token_bounds) == (sum(tokens), None)


@pytest.mark.parametrize(
    ("usage", "bounds"),
    [
        (None, (212, 256)),
        ("free", (212, 256)),
        ({"prompt_tokens": 0, "completion_tokens": 0}, (212, 256)),
        ({"prompt_tokens": 90, "completion_tokens": -1}, (90, 256)),
        ({"completion_tokens": 30}, (212, 30)),
    ],
)
def test_a_count_that_is_left_out_is_priced_at_its_most(usage, bounds):
    reply = billed_reply("Aye, the sea.", "stop", usage, SIZE, PRICE)
    assert (reply.usd, reply.token_bounds) == (sum(bounds), bounds)
    assert reply.output_tokens <= 30


def test_a_reply_without_usage_comes_back_from_the_journal_as_it_was(output):
    reply = billed_reply("Aye, the sea.", "stop", None, SIZE, PRICE)
    folder = output.journal / "ada" / "role_gpt"
    with closing(Journal(folder)) as journal:
        journal.put("key", reply, model="m", source="s")
    assert Journal(folder).get("key") == reply
