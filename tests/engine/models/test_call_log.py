"""Replies are traced to their rows in `calls`, whether they are bought live or in a batch."""

import asyncio

import polars as pl
import pytest

from rolecast.engine.execution.shard import ShardContext
from rolecast.engine.models.call_log import record_calls
from rolecast.engine.store.calls import update_calls
from rolecast.engine.store.output import Output
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Reply
from tests.support.batch_runs import (  # noqa: F401
    PRICE,
    interrupted_fixture,
    provider_fixture,
    run_fixture,
)


class EchoBackend:
    async def complete(self, request, group):
        await asyncio.sleep(0)
        text = request.messages[0]["content"]
        return Reply(text, output_tokens=len(text))


def teacher_of(output, backends=lambda model: EchoBackend()):
    return ShardContext(output, backends).teacher(ModelSpec(model="m"), "bo", "role_gpt")


def ask(teacher, text):
    return teacher.ask([{"role": "user", "content": text}])


def calls_table(output):
    update_calls(output)
    return pl.read_parquet(output.calls)


async def test_each_block_gets_the_replies_of_its_own_tasks(tmp_path):
    teacher = teacher_of(Output.at(tmp_path))

    async def nested(text):
        with record_calls() as calls:
            await ask(teacher, text)
        return [call.output_tokens for call in calls]

    await ask(teacher, "outside")
    with record_calls() as calls:
        results = await asyncio.gather(nested("a"), nested("bb"), ask(teacher, "ccc"))
        await ask(teacher, "dddd")
    assert results[:2] == [[1], [2]]
    assert [call.output_tokens for call in calls] == [3, 4]


async def test_a_reply_has_one_id_when_bought_when_replayed_and_in_the_table(tmp_path):
    output = Output.for_new_run(tmp_path)
    with record_calls() as calls:
        await ask(teacher_of(output), "a")
        await ask(teacher_of(Output.for_new_run(tmp_path), backends=None), "a")
    bought, replayed = calls
    assert bought == replayed
    assert calls_table(output).select("call_id", "run").rows() == [(bought.call_id, output.run_id)]


def test_batches_leave_their_prompts_and_their_bill(interrupted):
    interrupted()
    table = calls_table(interrupted.output)
    sent = [body["messages"] for body in interrupted.provider.requests]
    assert sorted(table["messages"].to_list(), key=str) == sorted(sent, key=str)
    assert table["usd"].sum() == pytest.approx(interrupted.provider.usd(PRICE))
    assert table["run"].n_unique() == 2
    assert not any(column.has_nulls() for column in table)


@pytest.mark.slow
def test_a_reply_bought_both_live_and_in_a_batch_is_counted_twice(interrupted, tmp_path):
    batches = interrupted.output.root / "batches"
    batches.rename(tmp_path / "set-aside")
    interrupted({"batch": False})
    live_usd = calls_table(interrupted.output)["usd"].sum()
    (tmp_path / "set-aside").rename(batches)
    interrupted()
    table = calls_table(interrupted.output)
    assert len(table) == table["call_id"].n_unique() == len(interrupted.provider.requests)
    assert table["usd"].sum() > live_usd
