from datetime import datetime
from types import SimpleNamespace
from unittest.mock import patch

import polars as pl
import pytest

from rolecast.engine.training.dataset import tokenize_dataset
from rolecast.engine.training.run import plan_training_runs
from rolecast.schemas.errors import BadInput
from tests.support.tiny_model import CHATML, save_tiny_model, tiny_tokenizer
from tests.support.training import cast_samples, publish, sample, turns


def tokenize(output, student):
    [run] = plan_training_runs(output, "small", student, seed=0)
    return tokenize_dataset(run, output.scratch / "dataset")


def test_a_sample_that_would_lose_its_prompt_or_all_loss_tokens_is_counted_and_left_out(
    output, student
):
    chats = [
        turns("Ada.", "Tea?", "Yes."),
        turns("Ada.", "Tea?", "Y" * 200),
        turns("Ada.", "Cake?", "No.", "?" * 200, "Never."),
        turns("Ada. " * 40, "Tea?", "No."),
        turns("Ada.", "?" * 200, "No."),
        turns("Ada.", "Tea?", " "),
    ]
    publish(output, [sample("Ada", number, messages=chat) for number, chat in enumerate(chats)])
    dataset = tokenize(output, student(max_length=50, held_out=0))
    assert dataset.counts.model_dump() == {
        "trained": 3,
        "held_out": 0,
        "too_long": 2,
        "no_reply": 1,
        "refused": 0,
        "cut": 2,
    }
    sequences = [sequence for row in range(3) for sequence in dataset.sequences(row)]
    texts = {
        tiny_tokenizer().decode(sequence.tokens[sequence.loss_mask].tolist())
        for sequence in sequences
    }
    assert texts == {"Yes.<|im_end|>", "Y" * 13, "No.<|im_end|>"}


def test_the_models_own_context_limits_the_length_too(output, student, tmp_path):
    short = save_tiny_model(tmp_path / "short", max_position_embeddings=32)
    with pytest.raises(BadInput, match="In 20, the reply begins after the limit of 32 tokens"):
        tokenize(output, student(model=str(short)))


def test_turns_that_the_template_refuses_are_counted(output, student, tmp_path):
    strict = "{% if messages[-1].content == 'Sit.' %}{{ raise_exception('no orders') }}{% endif %}"
    model = save_tiny_model(tmp_path / "strict", strict + CHATML)
    greeting = [{"role": "system", "content": "Ada."}, {"role": "assistant", "content": "Sit."}]
    publish(output, [sample("Ada", 0), sample("Ada", 1, messages=greeting)])
    counts = tokenize(output, student(model=str(model))).counts
    assert (counts.trained, counts.refused) == (1, 1)


def test_held_out_samples_are_whole_groups_of_train_and_never_of_test(output, student):
    others = [sample("Ada", 50, split="test"), sample("Cy", 1, split="unseen")]
    publish(output, [*cast_samples(20), *others])
    dataset = tokenize(output, student(held_out=0.2))
    assert (dataset.counts.trained, dataset.counts.held_out) == (32, 8)
    groups = pl.read_parquet(dataset.folder / "trained_on.parquet")["group"]
    assert groups.value_counts()["count"].to_list() == [2] * 16
    assert "g50" not in groups


def test_a_single_group_is_trained_on_and_not_held_out(output, student):
    publish(output, [sample("Ada", number, group="only") for number in range(5)])
    counts = tokenize(output, student(held_out=0.5)).counts
    assert (counts.trained, counts.held_out) == (5, 0)


def test_a_student_chooses_recipes_and_characters(output, student):
    publish(
        output, [*cast_samples(), sample("Ada", 11, recipe="lore"), sample("Bo", 11, recipe="lore")]
    )
    dataset = tokenize(output, student(recipes=["lore"], characters=["harbour/ada"]))
    assert dataset.recipes == {"lore": 1}
    assert [character.name for character in dataset.characters] == ["Ada"]


def test_a_missing_model_is_refused(output, student):
    with pytest.raises(BadInput, match="there is no model folder"):
        tokenize(output, student(model="./nowhere"))


def test_thoughts_carry_loss_unless_the_student_omits_them(output, student):
    thinking = "<thought>Not\nagain.</thought>\nYes.", "<thought>Ugh.</thought>\nNo."
    chat = turns("Ada.", "<thought>Mine</thought>?", thinking[0], "Cake?", thinking[1])
    publish(output, [sample("Ada", 0, messages=chat)])

    def texts(**keys):
        [sequence] = tokenize(output, student(**keys)).sequences(0)
        parts = sequence.tokens[sequence.loss_mask], sequence.tokens[~sequence.loss_mask]
        return [tiny_tokenizer().decode(part.tolist()) for part in parts]

    assert texts()[0] == "<|im_end|>".join([*thinking, ""])
    with_loss, context = texts(thoughts=False)
    assert with_loss == "Yes.<|im_end|>No.<|im_end|>"
    assert "<thought>Mine</thought>?" in context

    [kept] = plan_training_runs(output, "a", student(thoughts=True), seed=0)
    [omitted] = plan_training_runs(output, "a", student(thoughts=False), seed=0)
    assert omitted.settings == kept.settings | {"thoughts": False}
    assert "thoughts" not in kept.settings
    assert omitted.samples_digest != kept.samples_digest


def test_a_template_that_tells_the_time_does_not_orphan_a_checkpoint(output, student, tmp_path):
    def digest_and_tokens(year, template=CHATML):
        clock = SimpleNamespace(now=lambda: datetime(year, 1, 1))
        model = save_tiny_model(tmp_path / "dated", "{{ strftime_now('%Y') }}" + template)
        with patch("transformers.utils.chat_template_utils.datetime", clock):
            dataset = tokenize(output, student(model=str(model)))
        return dataset.digest, dataset.sequences(0)[0].tokens.tolist()

    digest, tokens = digest_and_tokens(2030)
    later_digest, later_tokens = digest_and_tokens(2031)
    assert tokens != later_tokens
    assert digest == later_digest != digest_and_tokens(2030, "Hello" + CHATML)[0]
