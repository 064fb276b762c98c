import asyncio
import os
import re
import weakref

import pytest

from rolecast.engine import progress
from rolecast.engine.execution.executor import POLL_SECONDS
from rolecast.engine.execution.inline import InlineExecutor
from rolecast.engine.models.local import replica as replica_module
from rolecast.engine.models.local.replica import Replica
from rolecast.engine.store.output import Output
from rolecast.schemas.errors import StoppedEarly
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Request
from tests.support.tiny_model import save_tiny_model, tiny_model, tiny_tokenizer

pytestmark = pytest.mark.usefixtures("one_thread")

REQUEST = Request([{"role": "user", "content": "Hi"}], {"max_tokens": 12, "temperature": 0})


def start(monkeypatch, model):
    models = [model]
    monkeypatch.setattr(replica_module, "load_model", lambda _: models.pop())
    monkeypatch.setattr(replica_module, "load_tokenizer", lambda *_: tiny_tokenizer())
    return Replica(ModelSpec(kind="local", model="tiny"), threads=1, max_batch_size=None, gpus=0)


@pytest.mark.parametrize("model_type", ["llama", "bloom"])
async def test_tokens_are_counted_before_any_reply_ends(monkeypatch, model_type):
    model = tiny_model(model_type)
    replica = start(monkeypatch, model)
    await replica.ready()
    counts = []
    model.register_forward_pre_hook(lambda *_: counts.append(replica.computed_tokens()))
    reply = await replica.complete("a", REQUEST)
    assert counts[1:] == list(range(reply.input_tokens, reply.input_tokens + 11))


async def test_a_notice_names_the_model_and_is_given_once(monkeypatch):
    replica = start(monkeypatch, tiny_model("bloom"))
    await replica.ready()
    [notice] = replica.take_notices()
    assert notice.startswith("tiny runs in padded batches")
    assert replica.take_notices() == []


@pytest.mark.slow
async def test_closing_frees_the_model_for_the_next_one(monkeypatch):
    monkeypatch.setattr(replica_module, "_CLOSE_TIMEOUT_SECONDS", None)
    model = tiny_model()
    weights = weakref.ref(model.lm_head.weight)
    replica = start(monkeypatch, model)
    del model
    await replica.complete("a", REQUEST)
    await replica.close()
    assert weights() is None
    with pytest.raises(StoppedEarly, match="was stopped"):
        await replica.complete("b", REQUEST)


@pytest.mark.slow
def test_progress_shows_tokens_and_a_fallback_is_announced(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LOG_LINES", 0)
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    spec = ModelSpec(kind="local", model=str(save_tiny_model(tmp_path, model_type="bloom")))

    class Shard:
        models = (spec,)
        size = 1

        async def run(self, context):
            await context.teacher(spec, "a", "test").reply(REQUEST.messages, max_tokens=2)
            await asyncio.sleep(2 * POLL_SECONDS)

    with InlineExecutor(Output.at(tmp_path / "output")) as executor:
        executor.run_live([Shard()], "test")
    assert re.search(r"padded batches.*test: 0/1, [^\n]*\d+ tokens", capsys.readouterr().err, re.S)
