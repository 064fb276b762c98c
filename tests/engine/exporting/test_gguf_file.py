"""GGUF files of tiny random models, run in real llama.cpp."""

from dataclasses import replace

import pytest

from rolecast.engine.exporting.gguf import checks, model_file
from rolecast.engine.exporting.gguf.architectures import find_architecture
from rolecast.engine.exporting.gguf.checks import check_model_file
from rolecast.engine.exporting.gguf.llama_server import FailedCheck
from rolecast.engine.exporting.gguf.quantizations import QUANTIZATIONS
from rolecast.engine.exporting.gguf.vocabulary import read_vocabulary
from tests.support.tiny_families import FAMILIES, tiny_family
from tests.support.tiny_model import CHATML
from tests.support.training import turns

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("llama_cpp", "one_thread")]

CHATS = [turns("You keep the light.", "Who is there?", "Only the wind, 你好.")]


@pytest.fixture
def write_and_check(tmp_path, monkeypatch):
    """A function that writes a family's model, with a fault if one is given, and checks it."""
    # A random model never ends a reply.
    monkeypatch.setattr(checks, "_MAX_REPLY_TOKENS", 8)

    def run(family, type_name="f16", architecture=None, vocabulary=None):
        model, tokenizer = tiny_family(family)
        path = tmp_path / "model.gguf"
        model_file.write_model_file(
            path,
            model,
            tokenizer,
            replace(find_architecture(model.config), **architecture or {}),
            replace(read_vocabulary(tokenizer, model.config.vocab_size), **vocabulary or {}),
            QUANTIZATIONS[type_name],
            {},
        )
        return check_model_file(path, model, tokenizer, QUANTIZATIONS[type_name], CHATS)

    return run


@pytest.mark.parametrize("family", FAMILIES)
def test_llama_cpp_gives_the_same_tokens_and_logits(write_and_check, family):
    results = write_and_check(family)
    assert results.logit_error < 0.01
    assert results.file_loss == pytest.approx(results.student_loss, rel=0.001)


@pytest.mark.parametrize("type_name", ["bf16", "q8_0", "q4_0", "q4_k_m"])
def test_a_quantised_file_stays_near_the_student(write_and_check, type_name):
    results = write_and_check("Qwen3", type_name)
    assert results.logit_error > 0.003
    assert results.file_loss == pytest.approx(results.student_loss, rel=0.1)


def test_a_template_that_lacks_a_line_break_fails(write_and_check, monkeypatch):
    broken = CHATML.replace("<|im_end|>\n", "<|im_end|>")
    monkeypatch.setattr(model_file, "standalone_template", lambda *_: broken)
    with pytest.raises(FailedCheck, match=r"other tokens .* llama.cpp \['<\|im_start\|>'"):
        write_and_check("Qwen2")


def test_a_second_start_token_fails(write_and_check):
    with pytest.raises(FailedCheck, match="From token 1 on"):
        write_and_check("SmolLM2", vocabulary={"adds_bos": True})


@pytest.mark.parametrize(
    ("family", "stop_ids", "cause"),
    [("Gemma 3", {2}, "goes on past the end token <over>"), ("Qwen2", {3}, "its end token is")],
)
def test_a_missing_or_wrong_end_token_fails(write_and_check, monkeypatch, family, stop_ids, cause):
    monkeypatch.setattr(model_file, "end_of_turn_ids", lambda *_: stop_ids)
    with pytest.raises(FailedCheck, match=cause):
        write_and_check(family)


def test_weights_in_the_wrong_order_fail_even_at_four_bits(write_and_check):
    with pytest.raises(FailedCheck, match=r"log-probabilities differ|greedy reply opens"):
        write_and_check("Llama 3", "q4_0", architecture={"interleaves_rope": False})
