"""Planning a student's training runs: each adapter's samples and settings, and their digests."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.records import Message
from ...schemas.students import Student
from ..hashing import digest
from ..name_lookup import matches_name, suggestion
from ..store.output import Output
from ..store.storage.storage_path import StoragePath
from ..store.table_files import published_run
from ..store.tables import scan_table
from ..text.words import without_thoughts
from .retrieval import lore_digests
from .settings import training_settings

ROWS_PER_READ = 2000
"""How many samples are in memory at a time."""

_COLUMNS = (
    "id",
    "character_id",
    "character",
    "work",
    "language",
    "recipe",
    "group",
    "messages",
    "meta",
)


@dataclass(frozen=True)
class TrainingRun:
    """One adapter, or one full fine-tune, to be trained."""

    output: Output
    name: str
    """The student's."""
    student: Student
    seed: int
    character_id: str | None
    """Set for a per-character student."""
    character_ids: tuple[str, ...]
    """The characters whose samples it trains on."""
    samples_digest: str
    samples_run: str | None
    """The run that published the samples. Unlike their digest, it makes nothing stale."""
    settings: dict[str, Any]
    """All that the weights depend on, apart from the samples."""

    @property
    def title(self) -> str:
        """What messages call this run."""
        return f"{self.name}/{self.character_id}" if self.character_id else self.name

    @property
    def folder(self) -> StoragePath:
        """Where the finished weights go."""
        return adapter_folder(self.output, self.name, self.character_id)

    @property
    def checkpoint_folder(self) -> StoragePath:
        """The checkpoints' folder. It is outside `folder`, and is deleted at the end."""
        students = self.output.student(self.name).parent
        return students / ".checkpoints" / f"{self.name}-{digest(self.character_id, size=4)}"

    def samples(self) -> Iterator[dict[str, Any]]:
        """Stream the samples that this run trains on."""
        is_chosen = pl.col("character_id").is_in(self.character_ids)
        return _read_rows(_train_split(self.output, self.student).filter(is_chosen), self.student)


def plan_training_runs(output: Output, name: str, student: Student, seed: int) -> list[TrainingRun]:
    """Plan one run for the student, or one for each character, from the samples there are now."""
    _check_recipes(output, name, student)
    samples = _train_split(output, student)
    if student.characters:
        chosen_ids = _resolve_characters(samples, name, student.characters)
        samples = samples.filter(pl.col("character_id").is_in(chosen_ids))
    hashes = _hash_by_character(samples, student)
    if not hashes:
        raise BadInput(
            f"students.{name}: {output.table('samples')} has nothing in the train split; "
            "generate more samples, or lower splits.test and splits.unseen"
        )
    settings = training_settings(output, student, seed)
    samples_run = published_run(output, "samples")
    # Lore is put into the samples as they are tokenised.
    lore = lore_digests(output)

    def plan(character_id: str | None, character_ids: tuple[str, ...]) -> TrainingRun:
        return TrainingRun(
            output=output,
            name=name,
            student=student,
            seed=seed,
            character_id=character_id,
            character_ids=character_ids,
            samples_digest=digest(
                [f"{hashes[each]}{lore.get(each, '')}" for each in character_ids]
            ),
            samples_run=samples_run,
            settings=settings,
        )

    all_ids = tuple(sorted(hashes))
    if student.per_character:
        return [plan(character_id, (character_id,)) for character_id in all_ids]
    return [plan(None, all_ids)]


def characters_in_train(output: Output, student: Student) -> list[str]:
    """List the ids of the characters that have train samples of the student's recipes now."""
    character_ids = _train_split(output, student).select("character_id").unique()
    return character_ids.collect()["character_id"].to_list()


def adapter_folder(output: Output, name: str, character_id: str | None) -> StoragePath:
    """Return the folder of a student's weights, or of its adapter for one character."""
    if character_id is None:
        return output.student(name)
    folder_name = re.sub(r"[^\w-]+", "-", character_id)
    if folder_name != character_id:
        # Two ids may differ only in what was replaced.
        folder_name += f"-{digest(character_id)}"
    return output.student(name) / folder_name


def question_digest(messages: Iterable[Message]) -> str | None:
    """Digest a sample's user turns, which identify what it asks whatever its answer or recipe."""
    questions = [message["content"] for message in messages if message["role"] == "user"]
    return digest(questions) if questions else None


def _hash_by_character(samples: pl.LazyFrame, student: Student) -> dict[str, int]:
    """Sum each character's sample hashes. A sum ignores their order, and keeps none in memory."""
    sums: defaultdict[str, int] = defaultdict(int)
    for row in _read_rows(samples, student):
        row_digest = digest(row["id"], row["group"], row["language"], row["messages"], size=16)
        sums[row["character_id"]] += int(row_digest, 16)
    return sums


def _train_split(output: Output, student: Student) -> pl.LazyFrame:
    samples = scan_table(output, "samples").filter(split="train")
    if student.recipes:
        samples = samples.filter(pl.col("recipe").is_in(student.recipes))
    return samples


def _read_rows(samples: pl.LazyFrame, student: Student) -> Iterator[dict[str, Any]]:
    for batch in samples.select(_COLUMNS).collect_batches(chunk_size=ROWS_PER_READ):
        for row in batch.iter_rows(named=True):
            if not student.thoughts:
                row["messages"] = without_thoughts(row["messages"])
            yield row


def _check_recipes(output: Output, name: str, student: Student) -> None:
    train = scan_table(output, "samples").filter(split="train")
    available = sorted(train.select("recipe").unique().collect()["recipe"])
    for recipe in student.recipes or ():
        if available and recipe not in available:
            raise BadInput(
                f"students.{name}.recipes: no train sample comes from '{recipe}'; "
                f"generate some, or choose among {', '.join(available)}"
            )


def _resolve_characters(samples: pl.LazyFrame, name: str, requested: list[str]) -> list[str]:
    """Turn the names in the job file into character ids."""
    characters = samples.select("character_id", "character", "work").unique().collect()
    character_ids: list[str] = []
    for query in requested:
        matches = [
            character_id
            for character_id, character, work in characters.iter_rows()
            if matches_name(query, character_id, character, work)
        ]
        if not matches:
            known_names = sorted(set(characters["character"]))
            hint = suggestion(query, known_names) if known_names else "generate some first"
            raise BadInput(f"students.{name}.characters: no train sample is of '{query}'; {hint}")
        character_ids += matches
    return character_ids


@dataclass(frozen=True)
class TrainingProgress:
    """How far a training run has come. Its text is one line of the log."""

    title: str
    unit: str
    """What the stage counts, such as `step` or `preference step`."""
    step: int
    steps: int
    """In the whole stage."""
    loss: float | None
    held_out_loss: float | None
    """As last measured."""
    seconds_left: float

    def __str__(self) -> str:
        loss = "" if self.loss is None else f", loss {self.loss:.3f}"
        held_out = "" if self.held_out_loss is None else f", held-out {self.held_out_loss:.3f}"
        return (
            f"{self.title}: {self.unit} {self.step}/{self.steps}{loss}{held_out}, "
            f"{timedelta(seconds=round(self.seconds_left))} left"
        )
