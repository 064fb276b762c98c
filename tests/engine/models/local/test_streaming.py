import pytest

from rolecast.engine.models.local.engine import Engine
from rolecast.engine.models.local.listener import ReplyListener
from rolecast.schemas.requests import Request
from tests.support.tiny_model import tiny_model, tiny_tokenizer

pytestmark = pytest.mark.usefixtures("one_thread")


def request(text):
    return Request([{"role": "user", "content": text}], {"temperature": 0, "max_tokens": 12})


@pytest.mark.parametrize("model_type", ["llama", "bloom"])
def test_a_listener_hears_each_token_and_can_end_its_own_reply(model_type):
    engine = Engine(tiny_model(model_type), tiny_tokenizer())
    [expected] = engine.complete([request("Good evening.")])
    heard, replies = [], []

    def hear(text):
        heard.append(text)
        listener.cancelled = len(heard) == 3

    listener = ReplyListener(hear)
    engine.submit("heard", request("Good evening."), replies.append, listener)
    assert engine.complete([request("Good evening.")]) == [expected]
    assert len(heard) == 3 and expected.text.startswith(heard[-1].rstrip("\ufffd"))
    assert replies[0].output_tokens <= 4 < expected.output_tokens


def test_a_cancelled_prompt_is_not_read_to_its_end_and_frees_the_cache():
    engine = Engine(tiny_model(), tiny_tokenizer(), reserved_slots=3000)
    listeners = [ReplyListener(pytest.fail) for _ in range(2)]
    for letter, listener in zip("ab", listeners, strict=True):
        engine.submit(letter, request(letter * 2000), lambda _: None, listener)
    engine.step()
    computed = engine.decoder.computed_tokens
    for listener in listeners:
        listener.cancelled = True
    engine.step()
    assert (engine.load, engine.decoder.computed_tokens) == (0, computed)
    assert engine.complete([request("c" * 2900)])[0].error is None
