"""How the inline executor stops. Most other tests of the engine run on it."""

import asyncio
import os
import signal

import pytest

from rolecast.engine.execution.inline import InlineExecutor
from rolecast.engine.store.output import Output
from rolecast.schemas.errors import BadInput
from rolecast.schemas.models import ModelSpec


class Shard:
    models = ()
    size = 1

    def __init__(self, function):
        self.run = function


def test_an_error_while_polling_lets_running_shards_finish(tmp_path, monkeypatch):
    ended = []

    async def wait_for_halt(context):
        while context.live:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.05)
        ended.append(True)

    def fail(*_):
        raise BrokenPipeError

    monkeypatch.setattr(InlineExecutor, "_show_progress", fail)
    with pytest.raises(BrokenPipeError), InlineExecutor(Output.at(tmp_path)) as executor:
        executor.run_live([Shard(wait_for_halt)], "test")
    assert ended == [True]


def test_no_shard_starts_after_bad_input(tmp_path):
    started = []

    async def refuse(context):
        started.append(True)
        raise BadInput("wrong")

    with pytest.raises(BadInput, match="wrong"), InlineExecutor(Output.at(tmp_path)) as executor:
        executor.replay([Shard(refuse)] * 1000)
    assert len(started) < 1000


def test_a_missing_server_program_is_found_before_any_model_starts(tmp_path):
    spec = ModelSpec(kind="served", model="m", server={"command": ["no-such-program", "{port}"]})
    with (
        pytest.raises(BadInput, match="no-such-program"),
        InlineExecutor(Output.at(tmp_path)) as executor,
    ):
        executor.check_models([spec])


def test_a_second_ctrl_c_abandons_the_running_shards(tmp_path, monkeypatch):
    monkeypatch.setattr("rolecast.engine.stopping._REPEAT_SECONDS", 0)
    cancelled = []

    async def interrupt_twice(context):
        os.kill(os.getpid(), signal.SIGINT)
        while context.live:
            await asyncio.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)
        try:
            await asyncio.sleep(30)
        except asyncio.CancelledError:
            cancelled.append(True)
            raise

    with pytest.raises(KeyboardInterrupt), InlineExecutor(Output.at(tmp_path)) as executor:
        executor.run_live([Shard(interrupt_twice)], "test")
    assert cancelled == [True]
