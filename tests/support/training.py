"""A small published `samples` table for training's tests."""

from random import Random
from string import ascii_lowercase

from rolecast.engine.hashing import digest
from rolecast.engine.store.tables import to_arrow
from rolecast.schemas.records import Sample
from tests.support.tables import publish_table

REPLIES = {"Ada": "Quite so.", "Bo": "Aye, mate!", "Cy": "Hmm, no."}
OVERFITTING = {
    "method": "full",
    "epochs": 14,
    "batch_size": 4,
    "learning_rate": 0.03,
    "held_out": 0.5,
}
"""Settings with which the tiny model learns `noise_samples` by heart."""


def turns(*texts):
    """A system message, then the user and the character in turn."""
    roles = ["system"] + ["user", "assistant"] * len(texts)
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


def sample(name, number, **fields):
    """One train sample of a character in `REPLIES`. `fields` override its columns."""
    reply = " ".join([REPLIES[name]] * (1 + number % 3))
    row = {
        "character_id": name.lower(),
        "character": name,
        "work": "Harbour",
        "language": "en",
        "recipe": "role_gpt",
        "split": "train",
        "group": f"g{number}",
        "slot": str(number),
        "attempt": 0,
        "messages": turns(f"You are {name} of the harbour.", f"{number}: well?", reply),
        "references": [],
        "plain_answer": None,
        "evidence": [],
        "teacher": "teacher",
        "meta": "{}",
    } | fields
    return Sample(id=digest(name, row["recipe"], row["messages"][1:]), **row)


def cast_samples(per_character=10, names=("Ada", "Bo")):
    """`per_character` samples for every name."""
    return [sample(name, number) for name in names for number in range(per_character)]


def noise_samples(count=14):
    """Samples whose replies are random letters, so that all but the alphabet is overfitting."""

    def chat(number):
        return turns("Ada.", f"{number}?", "".join(Random(number).choices(ascii_lowercase, k=40)))

    return [sample("Ada", number, messages=chat(number)) for number in range(count)]


def publish(output, samples):
    """Replace the output's `samples` table, and return the output."""
    publish_table(output, "samples", [to_arrow("samples", samples)])
    return output
