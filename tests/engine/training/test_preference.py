import copy
import math

import numpy as np
import polars as pl
import pytest
import torch

from rolecast.engine.models.hf.chat_template import prompt_ids
from rolecast.engine.models.local.engine import BatchLimits
from rolecast.engine.review.decisions import Decision
from rolecast.engine.review.marks import with_decision
from rolecast.engine.training.dataset import tokenize_dataset
from rolecast.engine.training.own_replies import TokenPrompt, sample_replies
from rolecast.engine.training.pairs import choose_replies, edited_replies, read_pair
from rolecast.engine.training.preference import dpo_losses, reference_losses
from rolecast.engine.training.run import plan_training_runs
from rolecast.engine.training.students import stale_reason
from rolecast.engine.training.trainer import Trainer
from rolecast.schemas.students import Preference
from tests.engine.training.test_loop import Killed
from tests.support.tiny_model import save_tiny_model, tiny_tokenizer
from tests.support.training import OVERFITTING, noise_samples, publish, sample, turns

STOP_IDS = {2}


def tokenize(output, student):
    [run] = plan_training_runs(output, "small", student, seed=0)
    return tokenize_dataset(run, output.scratch / "dataset")


def make_trainer(output, student):
    return Trainer(student, tokenize(output, student), 0, torch.device("cpu"))


def perturb(trainer, seed):
    generator = torch.Generator().manual_seed(seed)
    for weight in trainer.model.parameters():
        if weight.requires_grad:
            weight.data += 0.05 * torch.randn(weight.shape, generator=generator)


def with_peft_layers(trainer):
    """A copy of the model that runs on PEFT's and transformers' own code."""
    model = copy.deepcopy(trainer.model)
    model.set_attn_implementation("sdpa")
    for module in model.modules():
        vars(module).pop("forward", None)
    return model


@pytest.mark.slow
def test_loss_and_gradients_equal_trls(output, student, tmp_path):
    from datasets import Dataset
    from trl import DPOConfig, DPOTrainer

    trainer = make_trainer(output, student(tokens_per_pass=150))
    rng = np.random.default_rng(0)
    pairs = [
        read_pair(trainer.dataset, span, rng.integers(3, 259, 5 + 3 * number, np.int32))
        for number, span in enumerate(choose_replies(trainer.dataset, 6, 0, STOP_IDS))
    ]
    perturb(trainer, seed=1)
    reference = reference_losses(trainer, pairs)
    reference_model = with_peft_layers(trainer).merge_and_unload()
    perturb(trainer, seed=2)
    model = with_peft_layers(trainer)
    losses = list(dpo_losses(trainer, pairs, reference, Preference(beta=0.05, nll_weight=0.3)))
    assert trainer.packed and len(losses) > 1
    sum(losses).backward()

    config = DPOConfig(
        output_dir=tmp_path,
        beta=0.05,
        loss_type=["sigmoid", "sft"],
        loss_weights=[1, 0.3],
        use_cpu=True,
        bf16=False,
        report_to=[],
    )
    unused = Dataset.from_list([{"prompt": "a", "chosen": "b", "rejected": "c"}])
    trl = DPOTrainer(
        model, reference_model, config, train_dataset=unused, processing_class=tiny_tokenizer()
    )
    rows = [
        {
            "prompt_ids": chosen.tokens[~chosen.loss_mask].tolist(),
            "chosen_ids": chosen.tokens[chosen.loss_mask].tolist(),
            "rejected_ids": rejected.tokens[rejected.loss_mask].tolist(),
        }
        for chosen, rejected in pairs
    ]
    model.zero_grad()
    expected = trl.compute_loss(model, trl.data_collator(rows))
    expected.backward()
    gradient = torch.cat([each.grad.flatten() for each in model.parameters() if each.requires_grad])
    assert sum(losses).item() == pytest.approx(expected.item(), rel=1e-5)
    assert (trainer.gradient - gradient).norm() < 1e-4 * gradient.norm()


def test_pairs_are_the_whole_turns_of_samples_that_were_trained_on(output, student):
    chats = [turns("Ada.", f"{n}?", f"First {n}.", "And?", f"Then {n}.") for n in range(10)]
    rows = [sample("Ada", number, messages=chat) for number, chat in enumerate(chats)]
    cut = sample("Ada", 20, messages=turns("Ada.", "Well?", "So " * 50))
    publish(output, [*rows, cut, sample("Ada", 21, split="test"), sample("Bo", 22, split="unseen")])
    dataset = tokenize(output, student(held_out=0.2, max_length=100))
    trained = set(pl.read_parquet(dataset.folder / "trained_on.parquet")["id"])
    assert cut.id in trained and dataset.counts.held_out

    tokenizer = tiny_tokenizer()
    actual = set()
    for span in choose_replies(dataset, 1000, 0, STOP_IDS):
        chosen, _ = read_pair(dataset, span, np.array([2]))
        reply = tokenizer.decode(chosen.tokens[chosen.loss_mask].tolist())
        actual.add((tuple(chosen.tokens[~chosen.loss_mask].tolist()), reply))
    assert actual == {
        (
            tuple(prompt_ids(tokenizer, row.messages[:turn])),
            f"{row.messages[turn]['content']}<|im_end|>",
        )
        for row in rows
        for turn in (2, 4)
        if row.id in trained
    }
    assert len(choose_replies(dataset, 3, 0, STOP_IDS)) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model_type", "keys"),
    [
        ("llama", {}),
        ("llama", {"dtype": "bfloat16", "gradient_checkpointing": True}),
        ("bloom", {}),
    ],
)
def test_own_replies_come_from_the_trained_weights_and_leave_training_as_it_was(
    output, student, tmp_path, model_type, keys
):
    model = save_tiny_model(tmp_path / "model", model_type=model_type)
    trainer = make_trainer(output, student(model=str(model), **keys))
    prompts = [TokenPrompt([5, 6, 7, number], 16, seed=str(number)) for number in range(10, 14)]

    def replies():
        return [reply.tolist() for reply in sample_replies(trainer, prompts)]

    loss = trainer.held_out_loss()
    before = replies()
    assert (replies(), trainer.held_out_loss()) == (before, loss)
    perturb(trainer, seed=1)
    assert replies() != before
    assert math.isfinite(trainer.step(trainer.sample_losses([0, 1]), 0.01))


@pytest.mark.slow
def test_dpo_starts_from_the_kept_step_and_resumes_from_any_stage(
    fit, output, student, monkeypatch
):
    monkeypatch.setattr("rolecast.engine.training.own_replies.CPU_LIMITS", BatchLimits(4, 512))
    publish(output, noise_samples())
    options = {"nll_weight": 0, "epochs": 3, "learning_rate": 1e-4}
    small = student(**OVERFITTING, preference=options, checkpoint_seconds=0)
    [record] = fit(small, "unbroken")
    steps = record.preference.steps
    assert steps[0].loss == pytest.approx(math.log(2), abs=1e-4)
    assert steps[-1].loss < steps[0].loss - 0.02
    assert record.preference.held_out_loss == pytest.approx(record.kept.loss, abs=0.02)
    assert "DPO followed, on 7 pairs" in (output.student("unbroken") / "README.md").read_text()

    seen = []

    def report(progress):
        seen.append((progress.unit, progress.step))
        if seen[-1] == ("preference step", 3):
            raise Killed
        return seen[-1] == ("own reply", 4)

    assert fit(small, report=report) == [None]
    with pytest.raises(Killed):
        fit(small, report=report)
    [resumed] = fit(small, report=report)
    assert len(seen) == len(set(seen))
    assert resumed.preference == record.preference
    assert resumed.weights_digest == record.weights_digest


@pytest.mark.slow
def test_turning_preference_on_or_off_makes_a_student_stale(fit, output, student):
    fit(student(epochs=1))
    assert stale_reason(output, "small", student(epochs=1, preference=False), 0) is None
    with_dpo = student(epochs=1, preference=True)
    assert stale_reason(output, "small", with_dpo, 0) == "preference changed"
    fit(with_dpo)
    assert stale_reason(output, "small", with_dpo, 0) is None
    assert stale_reason(output, "small", student(epochs=1), 0) == "preference changed"


def test_an_edit_is_preferred_to_the_reply_that_it_replaced(fit, output, student):
    made = sample("Ada", 0, messages=turns("Ada.", "Well?", "Fine.", "And?", "As an AI, no."))
    mine = turns("Ada.", "Well?", "Fine.", "And?", "Never!")[1:]
    publish(output, [with_decision(made, Decision(made.id, "edit", mine)), sample("Ada", 1)])
    small = student(held_out=0, epochs=1, preference=True)
    dataset = tokenize(output, small)
    [(span, replaced)] = edited_replies(dataset, STOP_IDS)
    pair = read_pair(dataset, span, replaced)
    replies = [tiny_tokenizer().decode(side.tokens[side.loss_mask].tolist()) for side in pair]
    assert replies == ["Never!<|im_end|>", "As an AI, no.<|im_end|>"]
    [record] = fit(small)
    assert (record.preference.edits, record.preference.pairs) == (1, 3)
