from importlib.util import find_spec

import polars as pl
import pytest
import torch
from safetensors.torch import load_file

from rolecast.engine.models.hf.chat_template import chat_ids, prompt_ids
from rolecast.engine.models.hf.loading import load_model, load_tokenizer
from rolecast.engine.store.locations import parse_location
from rolecast.engine.training.steps import learning_rate_factor
from rolecast.engine.training.students import base_model, stale_reason, tuned_model
from rolecast.schemas.errors import BadInput
from tests.support.tiny_model import save_tiny_model
from tests.support.training import cast_samples, publish, sample

pytestmark = pytest.mark.slow


class Killed(Exception):
    pass


def kill_at(step):
    def report(progress):
        if progress.step == step:
            raise Killed
        return False

    return report


def record_steps(steps):
    def report(progress):
        steps.append(progress.step)
        return False

    return report


def losses(record):
    return [step.loss for step in record.steps]


def loss_when_served(spec, samples):
    model = load_model(spec.model_copy(update={"dtype": "float32"}))
    tokenizer = load_tokenizer(spec.weights)
    total = 0
    count = 0
    for row in samples:
        tokens = torch.tensor([chat_ids(tokenizer, row.messages)[:-1]])
        labels = tokens.clone()
        labels[0, : len(prompt_ids(tokenizer, row.messages[:-1]))] = -100
        loss_tokens = int((labels >= 0).sum())
        count += loss_tokens
        total += model(input_ids=tokens, labels=labels).loss.item() * loss_tokens
    return total / count


@pytest.mark.parametrize("method", ["lora", "full"])
def test_the_logged_held_out_loss_is_that_of_the_base_and_of_the_saved_model(
    fit, output, student, method
):
    small = student(method=method, held_out=0.2)
    [record] = fit(small)
    trained = set(pl.read_parquet(output.student("small") / "trained_on.parquet")["id"])
    held_out = [row for row in cast_samples() if row.id not in trained]
    before = record.epochs[0].held_out_loss
    after = record.epochs[-1].held_out_loss
    assert after < before - 0.5
    assert loss_when_served(base_model(small), held_out) == pytest.approx(before, rel=1e-4)
    tuned = tuned_model(output, "small", small, "ada")
    assert loss_when_served(tuned, held_out) == pytest.approx(after, rel=1e-4)


def test_the_result_is_a_peft_folder_with_tokenizer_and_card(fit, output, student):
    from peft import AutoPeftModelForCausalLM
    from transformers import AutoTokenizer

    fit(student(epochs=1))
    folder = output.student("small")
    assert AutoPeftModelForCausalLM.from_pretrained(folder).peft_config["default"].r == 4
    assert AutoTokenizer.from_pretrained(folder).chat_template
    card = (folder / "README.md").read_text()
    for words in ("| Ada | Harbour | 9 |", "synthetic", "consent", "can mislead"):
        assert words in card
    assert not list(output.root.glob("students/.checkpoints/*"))


@pytest.mark.parametrize(("method", "step"), [("lora", 2), ("lora", 3), ("full", 4)])
def test_a_killed_run_resumes_at_its_step_and_equals_an_unbroken_one(
    fit, output, student, method, step
):
    small = student(method=method, checkpoint_seconds=0, weight_decay=0.1)
    steps = []
    [unbroken] = fit(small, "unbroken")
    with pytest.raises(Killed):
        fit(small, report=kill_at(step))
    [checkpoint] = output.root.glob("students/.checkpoints/*/*")
    assert any(name.startswith("exp_avg_sq/") for name in load_file(checkpoint))
    [resumed] = fit(small, report=record_steps(steps))
    assert steps == list(range(step + 1, 7))
    assert (resumed.steps, resumed.epochs) == (unbroken.steps, unbroken.epochs)
    assert resumed.weights_digest == unbroken.weights_digest


@pytest.mark.parametrize("change", ["nothing", "settings", "samples", "weights"])
def test_only_the_same_data_and_settings_pick_up_a_checkpoint(
    fit, output, student, tmp_path, change
):
    keys = {"model": str(save_tiny_model(tmp_path / "model")), "epochs": 1}
    steps = []
    assert fit(student(**keys), report=lambda progress: progress.step == 2) == [None]
    if change == "settings":
        keys["learning_rate"] = 0.02
    elif change == "samples":
        publish(output, [*cast_samples()[1:], sample("Ada", 30, group="g0")])
    elif change == "weights":
        save_tiny_model(tmp_path / "model", seed=1)
    fit(student(**keys, tokens_per_pass=200), report=record_steps(steps))
    assert steps == ([3] if change == "nothing" else [1, 2, 3])


def test_saving_memory_does_not_change_the_losses(fit, student):
    [usual] = fit(student(epochs=1))
    [low_memory] = fit(
        student(epochs=1, gradient_checkpointing=True, tokens_per_pass=130), "low_memory"
    )
    assert low_memory.packed
    assert losses(low_memory) == pytest.approx(losses(usual), rel=1e-4)


def test_a_base_model_of_another_architecture_trains_with_a_plain_template(
    fit, output, student, tmp_path
):
    model = save_tiny_model(tmp_path / "bloom", chat_template=None, model_type="bloom")
    [record] = fit(student(model=str(model)))
    assert not record.packed
    assert record.epochs[-1].held_out_loss < record.epochs[0].held_out_loss
    assert "### " in (output.student("small") / "chat_template.jinja").read_text()


def test_a_base_model_on_s3_trains_like_its_local_copy_and_is_known_by_its_weights(
    fit, output, student, s3, tmp_path
):
    url = s3.url()
    parse_location(url).replace_dir(save_tiny_model(tmp_path / "base"))
    remote = student(model=url, epochs=1)
    [from_folder] = fit(student(epochs=1), "local")
    [from_bucket] = fit(remote)
    assert from_bucket.weights_digest == from_folder.weights_digest
    assert stale_reason(output, "small", remote, seed=0) is None
    parse_location(url).replace_dir(save_tiny_model(tmp_path / "other", seed=1))
    assert stale_reason(output, "small", remote, seed=0) == "model changed"


@pytest.mark.parametrize("method", ["lora", "full"])
def test_bfloat16_follows_float32(fit, student, method):
    [float32] = fit(student(epochs=1, method=method))
    [bfloat16] = fit(student(epochs=1, method=method, dtype="bfloat16"), "bfloat16")
    assert bfloat16.packed
    assert losses(bfloat16) == pytest.approx(losses(float32), rel=0.02)


def test_four_bit_lora_trains_or_names_the_package_it_needs(fit, student):
    if not find_spec("bitsandbytes"):
        with pytest.raises(BadInput, match="needs the bitsandbytes package"):
            fit(student(method="qlora"))
        return
    [record] = fit(student(method="qlora", gradient_checkpointing=True))
    assert record.epochs[-1].held_out_loss < record.epochs[0].held_out_loss - 0.5


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"learning_rate": 1e30}, "diverged at step"),
        ({"target_modules": ["query"]}, "choose among .*q_proj"),
    ],
)
def test_settings_that_cannot_work_publish_nothing(fit, output, student, keys, message):
    with pytest.raises(BadInput, match=message):
        fit(student(**keys))
    assert not output.student("small").exists()


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        ("linear", [0.5, 1, 0.75, 0.5, 0.25]),
        ("cosine", [0.5, 1, 0.8536, 0.5, 0.1464]),
        ("constant", [0.5, 1, 1, 1, 1]),
    ],
)
def test_the_learning_rate_warms_up_and_then_follows_its_schedule(student, schedule, factors):
    actual = [
        learning_rate_factor(student(schedule=schedule, warmup=0.2), step, 5) for step in range(5)
    ]
    assert actual == pytest.approx(factors, abs=1e-4)
