import json
from random import Random

import pytest
import torch
from accelerate.utils import send_to_device

from rolecast.engine.models.hf.chat_template import prompt_ids
from rolecast.engine.models.local import attention
from rolecast.engine.models.local import engine as engine_module
from rolecast.engine.models.local.engine import BatchLimits, Engine
from rolecast.engine.models.local.packed import PackedDecoder
from rolecast.engine.models.local.padded import PaddedDecoder
from rolecast.schemas.errors import BadInput
from rolecast.schemas.requests import Request
from tests.support.tiny_model import tiny_model, tiny_tokenizer

pytestmark = pytest.mark.usefixtures("one_thread")

TOKENIZER = tiny_tokenizer()
PERSONA = "You are the keeper of a lighthouse, and you distrust the sea. "
SCHEMA = {
    "type": "object",
    "properties": {"mood": {"enum": ["calm", "wild"]}, "lit": {"type": "boolean"}},
    "required": ["mood", "lit"],
    "additionalProperties": False,
}


def make_request(question, system=PERSONA, schema=None, slot="", attempt=0, **sampling):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    return Request(messages, {"max_tokens": 12} | sampling, schema, slot, attempt)


def mixed_requests(count=9, **sampling):
    """Prompts that share all, part or none of their text; some need more than one pass."""
    rng = Random(0)
    return [
        make_request(
            rng.choice(["Who?", "Who goes there?", f"Is it {i} o'clock?"]),
            rng.choice([PERSONA, PERSONA * 3, PERSONA * 10, "Be brief."]),
            max_tokens=rng.randint(1, 14),
            slot=str(i),
            **sampling,
        )
        for i in range(count)
    ]


def transformers_reply(model, request):
    ids = torch.tensor([prompt_ids(TOKENIZER, request.messages)])
    output = model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        do_sample=False,
        max_new_tokens=request.sampling["max_tokens"],
        repetition_penalty=request.sampling.get("repetition_penalty", 1.0),
    )[0, ids.shape[1] :]
    return TOKENIZER.decode(output, skip_special_tokens=True), ids.shape[1], len(output)


def text_and_counts(replies):
    return [(reply.text, reply.input_tokens, reply.output_tokens) for reply in replies]


@pytest.mark.parametrize(
    ("model_type", "config", "decoder"),
    [
        ("llama", {}, PackedDecoder),
        ("qwen3", {}, PackedDecoder),
        ("mistral", {"sliding_window": 40}, PackedDecoder),
        (
            "gemma3_text",
            {"sliding_window": 40, "layer_types": ["sliding_attention", "full_attention"]},
            PackedDecoder,
        ),
        ("gemma2", {}, PaddedDecoder),
        ("bloom", {}, PaddedDecoder),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, PaddedDecoder),
    ],
)
@pytest.mark.slow
def test_greedy_replies_equal_those_of_generate(model_type, config, decoder):
    model = tiny_model(model_type, tie_word_embeddings=False, **config)
    requests = mixed_requests(temperature=0)
    expected = [transformers_reply(model, request) for request in requests]
    engine = Engine(model, TOKENIZER, max_batch_size=4)
    assert type(engine.decoder) is decoder
    assert text_and_counts(engine.complete(requests)) == expected
    assert len({text for text, _, _ in expected}) > 5


@pytest.mark.parametrize("model_type", ["llama", "bloom"])
def test_the_loss_on_a_given_turn_is_that_of_a_plain_forward_pass(model_type):
    model = tiny_model(model_type)
    asked = make_request("Who goes there?", temperature=0)
    prompt = prompt_ids(TOKENIZER, asked.messages)
    requests, expected = [], []
    for text in ("A friend.", "Only the keeper, with oil for the lamp.", "灯还亮着。"):
        turn = {"role": "assistant", "content": text}
        requests.append(Request([*asked.messages, turn], {"max_tokens": 0}, wants_loss=True))
        target = TOKENIZER.encode(text, add_special_tokens=False)
        labels = torch.tensor([[-100] * len(prompt) + target])
        mean_loss = model(torch.tensor([prompt + target]), labels=labels).loss.item()
        expected.append(mean_loss * len(target))
    expected_reply = transformers_reply(model, asked)
    *losses, reply = Engine(model, TOKENIZER).complete([*requests, asked])
    assert [float(loss.text) for loss in losses] == pytest.approx(expected, rel=1e-4)
    assert text_and_counts([reply]) == [expected_reply]


def test_the_attention_blocks_meant_for_a_gpu_give_the_same_replies(monkeypatch):
    requests = mixed_requests(temperature=0)
    expected = Engine(tiny_model(), TOKENIZER).complete(requests)
    monkeypatch.setattr(attention, "CPU_TILING", attention.GPU_TILING)
    assert Engine(tiny_model(), TOKENIZER).complete(requests) == expected


def test_a_repetition_penalty_is_that_of_generate():
    model = tiny_model()
    request = make_request("Well?", temperature=0, repetition_penalty=1.8)
    expected = transformers_reply(model, request)
    assert expected != transformers_reply(model, make_request("Well?", temperature=0))
    assert text_and_counts(Engine(model, TOKENIZER).complete([request])) == [expected]


def test_a_common_prefix_is_computed_once_and_padding_never():
    requests = [make_request(question, max_tokens=1) for question in ("a", "bb", "ccc")]
    prompts = [prompt_ids(TOKENIZER, request.messages) for request in requests]
    prefixes = {tuple(ids[: end + 1]) for ids in prompts for end in range(len(ids))}
    engine = Engine(tiny_model(), TOKENIZER)
    engine.complete(requests)
    assert engine.decoder.computed_tokens == len(prefixes)
    engine.complete([make_request("bb", attempt=1, max_tokens=1)])
    assert engine.decoder.computed_tokens == len(prefixes) + 1


def test_a_small_cache_changes_no_reply():
    requests = mixed_requests(30)
    expected = Engine(tiny_model(), TOKENIZER).complete(requests)
    assert Engine(tiny_model(), TOKENIZER, cache_slots=700).complete(requests) == expected


def test_a_prompt_may_be_chunked_anywhere_between_passes(monkeypatch):
    requests = [
        make_request(question, system=question, max_tokens=3) for question in ("a", "bb", "ccc")
    ]
    expected = Engine(tiny_model(), TOKENIZER).complete(requests)
    for prefill_budget in (1, 2, 5, 16, 32):
        monkeypatch.setattr(engine_module, "CPU_LIMITS", BatchLimits(4, prefill_budget))
        assert Engine(tiny_model(), TOKENIZER).complete(requests) == expected


def test_a_sampled_reply_depends_on_its_request_and_not_on_the_batch():
    requests = mixed_requests()
    together = Engine(tiny_model(), TOKENIZER).complete(requests)
    one_at_a_time = Engine(tiny_model(), TOKENIZER, max_batch_size=1)
    assert one_at_a_time.complete(requests[::-1]) == together[::-1]
    variants = [
        make_request("Who?"),
        make_request("Who?", slot="1"),
        make_request("Who?", attempt=1),
        make_request("Who?"),
    ]
    texts = [reply.text for reply in Engine(tiny_model(), TOKENIZER).complete(variants)]
    assert len(set(texts)) == 3
    assert texts[0] == texts[3]


def test_a_waiting_request_takes_the_place_of_a_finished_one():
    engine = Engine(tiny_model(), TOKENIZER, max_batch_size=2)
    order = []
    for name, length in [("long", 12), ("short", 2), ("late", 2), ("dropped", 2)]:
        request = make_request(name, max_tokens=length, temperature=0)
        engine.submit(name, request, lambda _, name=name: order.append(name))
    engine.step()
    assert engine.withdraw(["long", "dropped"]) == ["dropped"]
    while engine.load:
        engine.step()
    assert order == ["short", "late", "long"]


@pytest.mark.parametrize("model_type", ["llama", "bloom"])
def test_a_reply_follows_its_schema(model_type):
    requests = [
        make_request("Report.", schema=SCHEMA, slot=str(i), max_tokens=60) for i in range(8)
    ]
    replies = Engine(tiny_model(model_type, vocab_size=300), TOKENIZER).complete(requests)
    assert {reply.finish for reply in replies} == {"stop"}
    for reply in replies:
        report = json.loads(reply.text)
        assert report["mood"] in ("calm", "wild")
        assert isinstance(report["lit"], bool)
        assert "  " not in reply.text


def test_a_faulty_request_fails_alone():
    engine = Engine(tiny_model(max_position_embeddings=200), TOKENIZER, context=512)
    requests = [
        make_request("x" * 200),
        make_request("Hi", schema={"type": "dragon"}),
        make_request("Hi", max_tokens=1),
    ]
    assert [(reply.finish, reply.error) for reply in engine.complete(requests)] == [
        ("error", "too_long"),
        ("error", "bad_request"),
        ("length", None),
    ]


def test_a_reply_stops_at_the_end_of_the_context():
    engine = Engine(tiny_model(), TOKENIZER, context=100)
    (reply,) = engine.complete([make_request("Hi", temperature=0, max_tokens=500)])
    assert (reply.finish, reply.input_tokens + reply.output_tokens) == ("length", 100)


def test_an_end_token_stops_a_reply_and_is_not_shown():
    model = tiny_model()
    request = make_request("Hi", temperature=0)
    ids = torch.tensor([prompt_ids(TOKENIZER, request.messages)])
    first = int(model(ids).logits[0, -1].argmax())
    model.generation_config.eos_token_id = [2, first]
    (reply,) = Engine(model, TOKENIZER).complete([request])
    assert (reply.text, reply.finish, reply.output_tokens) == ("", "stop", 1)


@pytest.mark.parametrize("model_type", ["llama", "bloom"])
@pytest.mark.slow
def test_running_out_of_memory_shrinks_the_batch_and_changes_no_reply(model_type):
    requests = mixed_requests()
    expected = Engine(tiny_model(model_type), TOKENIZER).complete(requests)
    model = tiny_model(model_type)
    passes = []
    engine = Engine(model, TOKENIZER)

    def run_out_of_memory(_module, inputs):
        passes.append(None)
        if len(passes) > 2 and inputs[0].shape[:2].numel() > 2:
            raise torch.OutOfMemoryError

    model.lm_head.register_forward_pre_hook(run_out_of_memory)
    assert engine.complete(requests) == expected
    assert engine.max_batch_size <= 2


def test_a_request_that_fits_in_no_batch_is_refused():
    model = tiny_model()
    engine = Engine(model, TOKENIZER)
    model.lm_head.register_forward_pre_hook(lambda *_: torch.empty(2**60, dtype=torch.uint8))
    replies = engine.complete([make_request("a"), make_request("b")])
    assert [reply.error for reply in replies] == ["out_of_memory"] * 2


def test_a_cache_that_cannot_be_allocated_shrinks_until_it_can():
    requests = mixed_requests(3)
    expected = Engine(tiny_model(), TOKENIZER).complete(requests)
    engine = Engine(tiny_model(), TOKENIZER, cache_slots=2**50)
    assert engine.complete(requests) == expected
    assert engine.max_batch_size == engine_module.CPU_LIMITS.sequences


def test_too_small_a_cache_is_a_passing_trouble_and_cuts_no_reply():
    short = make_request("Hi", temperature=0, max_tokens=3)
    requests = [make_request("x" * 200), make_request("Hi", temperature=0, max_tokens=50), short]
    *failed, fitting = Engine(tiny_model(), TOKENIZER, cache_slots=100).complete(requests)
    assert [(reply.finish, reply.error) for reply in failed] == [("error", "out_of_memory")] * 2
    assert [fitting] == Engine(tiny_model(), TOKENIZER).complete([short])


@pytest.mark.parametrize(
    ("model_type", "config", "cause"),
    [
        ("gpt_oss", {"num_local_experts": 2, "num_experts_per_tok": 1}, "its attention has sinks"),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, "it has conv layers"),
    ],
)
def test_padded_batches_are_announced_with_their_cause(model_type, config, cause):
    engine = Engine(tiny_model(model_type, **config).bfloat16(), TOKENIZER)
    assert list(engine.notices) == [f"runs in padded batches with no prefix cache: {cause}."]


def test_a_model_whose_last_layers_are_on_another_device_is_packed():
    """The meta device stands for the first GPU, to which accelerate sends every tensor argument."""

    def send_to_first_device(_model, args, kwargs):
        if "logits_to_keep" in kwargs:
            kwargs["logits_to_keep"] = send_to_device(kwargs["logits_to_keep"], "meta")
        return args, kwargs

    model = tiny_model()
    model.register_forward_pre_hook(send_to_first_device, with_kwargs=True)
    assert type(Engine(model, TOKENIZER).decoder) is PackedDecoder


def test_only_the_special_tokens_that_mark_reasoning_stay_in_a_reply():
    tokenizer = tiny_tokenizer()
    markers = ["<|channel|>", "<|message|>", "<|end|>", "<|start|>"]
    tokenizer.add_special_tokens({"additional_special_tokens": markers})
    text = (
        "<|channel|>analysis<|message|>We need<|end|>"
        "<|start|>assistant<|channel|>final<|message|>Hello."
    )
    script = iter(tokenizer.encode(f"{text}<|im_start|><|im_end|>"))
    model = tiny_model(vocab_size=len(tokenizer))
    engine = Engine(model, tokenizer)

    def follow_script(_module, _inputs, logits):
        logits[..., next(script)] = 1e4

    model.lm_head.register_forward_hook(follow_script)
    [reply] = engine.complete([make_request("Hi", max_tokens=99)])
    assert (reply.text, reply.finish) == (text, "stop")


def test_a_model_that_overflows_gives_no_reply():
    model = tiny_model()
    model.model.norm.weight.data.fill_(60_000)
    with pytest.raises(BadInput, match="dtype to bfloat16 or float32"):
        Engine(model.half(), TOKENIZER).complete([make_request("Hi")])


def test_a_reply_that_ends_inside_the_templates_open_tag_is_marked_as_reasoning():
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template += "{% if add_generation_prompt %}<think>\n{% endif %}"
    [reply] = Engine(tiny_model(), tokenizer).complete([make_request("Hi", max_tokens=3)])
    assert (reply.finish, reply.text[:7]) == ("length", "<think>")
