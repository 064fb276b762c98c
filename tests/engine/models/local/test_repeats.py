import pytest

from rolecast.engine.models.local.engine import Engine
from rolecast.engine.models.local.repeats import RepeatPenalty
from rolecast.schemas.requests import Request
from tests.support.tiny_model import tiny_model, tiny_tokenizer


def penalties(reply, earlier_turns=()):
    repeats = RepeatPenalty(0.8, [turn.split() for turn in earlier_turns])
    for word in reply.split():
        repeats.append(word)
    return repeats.penalties()


def test_the_penalty_spares_short_repeats_and_grows_with_the_phrase():
    said = "I will keep a weather eye open ."
    assert penalties(f"{said} I will") == {}
    assert penalties(f"{said} I will keep") == {"a": 0.8}
    assert penalties(f"{said} I will keep a weather") == {"eye": pytest.approx(0.8 * 1.75**2)}


def test_a_catchphrase_may_return_in_a_later_turn_and_a_whole_turn_may_not():
    earlier = ["Well , I do not approve of it at all .", "No ."]
    assert penalties("Sir , I do not approve", earlier) == {}
    assert penalties("Well , I do not approve of it at", earlier)["all"] > 4
    assert penalties(earlier[0], earlier) == {}


@pytest.mark.usefixtures("one_thread")
def test_a_model_that_loops_stops_looping_and_its_prompt_costs_nothing():
    engine = Engine(tiny_model(initializer_range=0.02, tie_word_embeddings=True), tiny_tokenizer())

    def reply(max_tokens, **sampling):
        messages = [{"role": "user", "content": "\n" * 40}]
        request = Request(messages, {"max_tokens": max_tokens, "temperature": 0} | sampling)
        return engine.complete([request])[0].text

    assert reply(30) == "\n" * 30
    assert "\n" * 10 not in reply(30, dry_multiplier=0.8)
    assert reply(3, dry_multiplier=100) == "\n" * 3
