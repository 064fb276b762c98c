"""The data set formats, read by the libraries that they are for."""

import math

import pytest

from rolecast.jobs import export
from tests.support.training import sample, turns


def ai_disclosure(number):
    return turns("You are Ada of the harbour.", f"{number}: well?", "As an AI, I cannot.")


def train_one_step(trainer, config, data, folder, **options):
    """Train a tiny model for one step with a TRL trainer, and return the loss."""
    from transformers import set_seed

    from tests.support.tiny_model import tiny_model, tiny_tokenizer

    set_seed(0)
    model = tiny_model()
    before = model.lm_head.weight.detach().clone()
    settings = config(
        output_dir=str(folder),
        max_steps=1,
        learning_rate=0.01,
        use_cpu=True,
        bf16=False,
        report_to="none",
        save_strategy="no",
    )
    result = trainer(
        model=model, args=settings, train_dataset=data, processing_class=tiny_tokenizer(), **options
    ).train()
    assert not model.lm_head.weight.equal(before)
    return result.training_loss


@pytest.mark.parametrize("format", ["messages", "sharegpt", "alpaca", "hf"])
def test_datasets_loads_every_split(make_job, load_dataset, tmp_path, format):
    exported = export(make_job(), format, tmp_path / "x")
    data = load_dataset(tmp_path / "x")
    assert data.num_rows == exported.written == {"train": 13, "test": 1, "unseen": 1}
    assert list(data["unseen"]["character"]) == ["Cy"]


@pytest.mark.slow
def test_trl_takes_a_step_on_messages(make_job, load_dataset, tmp_path, one_thread):
    from trl import SFTConfig, SFTTrainer

    export(make_job(), "messages", tmp_path / "x")
    data = load_dataset(tmp_path / "x")["train"]
    assert 4 < train_one_step(SFTTrainer, SFTConfig, data, tmp_path / "run") < 8


def test_trl_takes_a_step_on_preferences(make_job, load_dataset, tmp_path, one_thread):
    from trl import DPOConfig, DPOTrainer

    from tests.support.tiny_model import tiny_model

    rejects = [
        sample("Ada", number, messages=ai_disclosure(number), reason="ai_identity")
        for number in range(4)
    ]
    export(make_job(rejects=rejects), "preference", tmp_path / "x")
    data = load_dataset(tmp_path / "x")["train"]
    loss = train_one_step(DPOTrainer, DPOConfig, data, tmp_path / "run", ref_model=tiny_model())
    assert loss == pytest.approx(math.log(2), abs=1e-3)
