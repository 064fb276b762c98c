import pytest

from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import to_arrow
from rolecast.schemas import Character, Job
from tests.support.tables import publish_table
from tests.support.training import publish, sample, turns


def character_of(row):
    return Character(
        row.character_id, row.character, row.work, row.language, description="You fish."
    )


@pytest.fixture
def make_job(tmp_path):
    """A function that publishes samples, with a character for each speaker, and returns the job."""

    def make(samples=None, rejects=(), **keys):
        samples = samples or [
            *(sample(name, number) for name in ("Ada", "Bo") for number in range(6)),
            sample("Ada", 6, split="test", references=["Quite so.", "Just so."]),
            sample("Cy", 0, split="unseen", references=["Hmm, no."], plain_answer="No."),
            sample("Bo", 7, messages=turns("You are Bo, at sea.\nA gale.", "A?", "B.", "C?", "D.")),
        ]
        output = publish(Output.at(tmp_path / "out"), samples)
        cast = sorted(set(map(character_of, samples)), key=lambda character: character.character_id)
        publish_table(output, "characters", [to_arrow("characters", cast)])
        publish_table(output, "rejects", [to_arrow("rejects", rejects)])
        publish_table(output, "lines", [])
        keys |= {"output": "out", "sources": ["play.txt"], "teacher": {"model": "any"}}
        return Job.model_validate(keys, context={"folder": tmp_path})

    return make


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    """`datasets.load_dataset`, offline and with a cache of its own."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return lambda folder, *config: datasets.load_dataset(
        str(folder), *config, cache_dir=str(tmp_path / "cache")
    )


@pytest.fixture
def one_thread():
    """Limits torch to one thread, since a tiny model is far slower on several threads."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
