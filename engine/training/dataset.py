"""A run's samples, tokenised once into files that workers memory-map and read a batch at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from jinja2 import TemplateError

from ...schemas.errors import BadInput
from ...schemas.records import Message
from ...schemas.students import Student
from ..datasets.masked_turns import masked_turns
from ..hashing import digest, uniform_hash
from ..lore.published import read_published_lore
from ..models.hf.chat_template import end_of_turn_ids, prompt_ids, reply_ids
from ..models.hf.loading import context_length, load_config, load_tokenizer
from ..review.marks import UNEDITED, read_mark, replaced_replies
from ..store.storage.local_path import LocalPath
from ..store.storage.storage_path import StoragePath
from ..store.tables import scan_table
from ..text.words import without_thoughts
from .held_out_lines import held_out_lines_metadata
from .loss_mask import TokenSequence, tokenize_with_loss_mask
from .record import TRAINED_ON_FILE, Counts, TrainedCharacter
from .retrieval import RetrievalPrompter, check_retrievable
from .run import TrainingRun, question_digest

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_MAX_HELD_OUT = 500
_CACHED_PROMPTERS = 8
_TOKENS_FILE = "tokens"
_LOSS_MASK_FILE = "loss_mask"
_INDEX_FILE = "index.parquet"
_COPIED_COLUMNS = ("id", "character_id", "character", "work", "language", "recipe", "group")
_ROW_SCHEMA = dict.fromkeys(_COPIED_COLUMNS, pl.String) | {
    "question": pl.String,
    "prefix_key": pl.String,
    "starts": pl.List(pl.Int64),
    "lengths": pl.List(pl.Int64),
    "loss_tokens": pl.Int64,
    "edits": pl.List(pl.Struct(dict.fromkeys(("chosen", "rejected"), pl.List(pl.Int32)))),
}

_Sample = dict[str, Any]


@dataclass(frozen=True)
class TokenizedDataset:
    """A handle on tokenised samples. It is small enough to send to workers: tokens stay on disk."""

    folder: StoragePath
    """Local wherever the tokens are read."""
    digest: str
    """Covers the tokens, so that a new tokenizer or template cannot meet an old checkpoint."""
    longest_sequence: int
    counts: Counts
    characters: list[TrainedCharacter]
    recipes: dict[str, int]
    languages: dict[str, int]

    @cached_property
    def index(self) -> pl.DataFrame:
        """One row for each sample, with its `language` and whether it is `held_out`.

        `starts` and `lengths` locate its sequences in the files, and `loss_tokens` counts their
        tokens with loss. Samples of one `prefix_id` have the same first message. `edits` has the
        tokens of each reply that the user has `chosen`, and of the `rejected` one that it replaced.
        """
        return pl.read_parquet(self.folder.local_copy() / _INDEX_FILE, glob=False)

    def sequences(self, sample: int) -> list[TokenSequence]:
        """Read the token sequences of one row of the index."""
        row = self.index.row(sample, named=True)
        sequences: list[TokenSequence] = []
        for start, length in zip(row["starts"], row["lengths"], strict=True):
            span = slice(start, start + length)
            sequences.append(
                TokenSequence(np.array(self._tokens[span]), np.array(self._mask[span]))
            )
        return sequences

    def count_loss_tokens(self, samples: list[int]) -> int:
        """Count the tokens that carry loss in these rows of the index."""
        return int(self.index["loss_tokens"].gather(samples).sum())

    def held_out_samples(self) -> list[int]:
        """List the rows of the index that are kept back to measure loss on."""
        return self.index["held_out"].arg_true().to_list()

    @cached_property
    def _tokens(self) -> np.ndarray:
        return np.memmap(self.folder.local_copy() / _TOKENS_FILE, np.int32, "r")

    @cached_property
    def _mask(self) -> np.ndarray:
        return np.memmap(self.folder.local_copy() / _LOSS_MASK_FILE, bool, "r")


def tokenize_dataset(run: TrainingRun, folder: Path) -> TokenizedDataset:
    """Tokenise a run's samples into `folder`, and choose those to hold out."""
    student = run.student
    tokenizer = load_tokenizer(student.weights, student.revision, student.trust_remote_code)
    max_length = max_sample_length(student)
    folder.mkdir(parents=True, exist_ok=True)
    writer = _TokenWriter(tokenizer, max_length, thoughts=student.thoughts)
    written = writer.write(_samples_with_prompts(run, max_length), folder)
    rows = pl.DataFrame(written, schema=_ROW_SCHEMA).sort("id")
    if rows.is_empty():
        raise BadInput(
            f"students.{run.title}: no sample can be trained on. {writer.explain_skipped()}"
        )

    held_out_groups = _held_out_groups(rows, student.held_out, run.seed)
    rows = rows.with_columns(held_out=pl.col("group").is_in(held_out_groups))
    _write_index(rows, folder / _INDEX_FILE)
    trained = rows.filter(~pl.col("held_out"))
    trained_on = trained.select("id", "character_id", "group", "question")
    trained_on.write_parquet(folder / TRAINED_ON_FILE, metadata=held_out_lines_metadata(run))
    return TokenizedDataset(
        folder=LocalPath(folder),
        digest=writer.tokens_digest(),
        longest_sequence=rows.select(pl.col("lengths").list.max().max()).item(),
        counts=Counts(trained=len(trained), held_out=len(rows) - len(trained), **writer.counts),
        characters=_trained_characters(trained),
        recipes=_value_counts(trained["recipe"]),
        languages=_value_counts(trained["language"]),
    )


def max_sample_length(student: Student) -> int:
    """Return the most tokens that a sample may have. Raises `BadInput` if there is no model."""
    return context_length(load_config(student), student.max_length)


def _samples_with_prompts(
    run: TrainingRun, max_length: int
) -> Iterator[tuple[_Sample, list[Message]]]:
    """Yield each sample with the messages that the student sees: with any lore and examples."""
    retrieval = run.student.retrieval
    if not retrieval and not read_published_lore(run.output).world.entries:
        for sample in run.samples():
            yield sample, sample["messages"]
        return
    if retrieval:
        check_retrievable(run.output, f"students.{run.name}")
    train_samples = scan_table(run.output, "samples").filter(
        pl.col("character_id").is_in(run.character_ids), split="train"
    )

    @lru_cache(maxsize=_CACHED_PROMPTERS)
    def load_character(character_id: str) -> tuple[RetrievalPrompter, dict[str, list[str] | None]]:
        evidence = train_samples.filter(character_id=character_id).select("id", "evidence")
        prompter = RetrievalPrompter(run.output, character_id, retrieval, max_length)
        return prompter, dict(evidence.collect().iter_rows())

    for sample in run.samples():
        prompter, evidence_by_id = load_character(sample["character_id"])
        messages = sample["messages"]
        answers = [turn["content"] for turn in messages if turn["role"] == "assistant"]
        yield sample, prompter.prompt(messages, evidence_by_id[sample["id"]] or (), answers)


class _TokenWriter:
    """Writes tokens and loss masks, and gathers counts and a digest on the way."""

    def __init__(
        self, tokenizer: "PreTrainedTokenizerBase", max_length: int, *, thoughts: bool
    ) -> None:
        self.counts = {"too_long": 0, "no_reply": 0, "refused": 0, "cut": 0}
        self._tokenizer = tokenizer
        self._max_length = max_length
        self._thoughts = thoughts
        self._stop_ids = end_of_turn_ids(tokenizer)
        self._hash_sum = 0
        """A sum, so that it does not depend on the samples' order."""

    def write(
        self, samples: Iterable[tuple[_Sample, list[Message]]], folder: Path
    ) -> Iterator[dict[str, Any]]:
        """Store each usable sample's tokens, and yield the row that describes it."""
        offset = 0
        with (
            (folder / _TOKENS_FILE).open("wb") as tokens_file,
            (folder / _LOSS_MASK_FILE).open("wb") as mask_file,
        ):
            for sample, messages in samples:
                example_turns = len(messages) - len(sample["messages"])
                sequences = self._tokenize(messages, example_turns, masked_turns(sample["meta"]))
                if not sequences:
                    continue
                starts: list[int] = []
                for sequence in sequences:
                    starts.append(offset)
                    offset += len(sequence.tokens)
                    tokens_file.write(sequence.tokens.tobytes())
                    mask_file.write(sequence.loss_mask.tobytes())
                    self._hash_sum += _hash_sequence(sequence)
                yield {column: sample[column] for column in _COPIED_COLUMNS} | {
                    "question": question_digest(sample["messages"]),
                    "prefix_key": digest(sample["messages"][0]),
                    "starts": starts,
                    "lengths": [len(sequence.tokens) for sequence in sequences],
                    "loss_tokens": sum(int(sequence.loss_mask.sum()) for sequence in sequences),
                    "edits": list(self._edits(sample, messages)),
                }

    def tokens_digest(self) -> str:
        """Digest the tokens, or the tokenizer if its template writes today's date into them."""
        template = self._tokenizer.get_chat_template()
        # Llama 3.2's template does, and a run must still find its checkpoint the next morning.
        if "strftime_now" in template:
            return digest(template, self._tokenizer.get_vocab(), self._max_length)
        return digest(str(self._hash_sum))

    def explain_skipped(self) -> str:
        """Say how many samples were skipped for each cause, with its remedy."""
        causes = {
            "too_long": f"the reply begins after the limit of {self._max_length} tokens; raise "
            "max_length, or choose a model with a longer context",
            "refused": "the model's chat template refuses the turns; choose another model",
            "no_reply": "the character never speaks",
        }
        return " ".join(
            f"In {self.counts[key]}, {cause}." for key, cause in causes.items() if self.counts[key]
        )

    def _edits(self, sample: _Sample, messages: list[Message]) -> Iterator[dict[str, list[int]]]:
        """Tokenise each edited reply, and the one that it replaced, after the same prompt."""
        unedited = read_mark(sample["meta"]).get(UNEDITED, [])
        if not self._thoughts:
            unedited = without_thoughts(unedited)
        turns = sample["messages"][1:]
        for index, replaced in replaced_replies(turns, unedited).items():
            turn = len(messages) - len(turns) + index
            prompt = prompt_ids(self._tokenizer, messages[:turn])
            yield {
                side: reply_ids(self._tokenizer, [*messages[:turn], reply], prompt, self._stop_ids)
                for side, reply in (("chosen", messages[turn]), ("rejected", replaced))
            }

    def _tokenize(
        self, messages: list[Message], example_turns: int, masked: frozenset[int]
    ) -> list[TokenSequence]:
        """Tokenise and truncate one sample, and count it if it is skipped or cut."""
        try:
            sequences = tokenize_with_loss_mask(
                self._tokenizer, messages, self._stop_ids, example_turns, masked
            )
        except TemplateError:
            self.counts["refused"] += 1
            return []
        truncated = [sequence.truncate(self._max_length) for sequence in sequences]
        usable = [sequence for sequence in truncated if sequence is not None]
        if not sequences:
            self.counts["no_reply"] += 1
        elif not usable:
            self.counts["too_long"] += 1
        elif any(len(sequence.tokens) > self._max_length for sequence in sequences):
            self.counts["cut"] += 1
        return usable


def _hash_sequence(sequence: TokenSequence) -> int:
    content = sequence.tokens.tobytes() + sequence.loss_mask.tobytes()
    return int(blake2b(content, digest_size=16).hexdigest(), 16)


def _held_out_groups(rows: pl.DataFrame, share: float, seed: int) -> list[str]:
    """Choose whole groups, so that held-out loss is not flattered by near-duplicate questions."""
    target = min(share * len(rows), _MAX_HELD_OUT)
    # A large group may overshoot the target, but only so far, and never past half of the samples.
    ceiling = min(max(2 * target, 1), len(rows) / 2)
    group_sizes = Counter(rows["group"])
    chosen: list[str] = []
    held_out = 0
    for group in sorted(group_sizes, key=lambda group: uniform_hash("held_out", seed, group)):
        if held_out < target and held_out + group_sizes[group] <= ceiling:
            chosen.append(group)
            held_out += group_sizes[group]
    return chosen


def _write_index(rows: pl.DataFrame, path: Path) -> None:
    index = rows.select(
        "language",
        "held_out",
        "starts",
        "lengths",
        "loss_tokens",
        "edits",
        prefix_id=pl.col("prefix_key").rank("dense"),
    )
    index.write_parquet(path)


def _trained_characters(trained: pl.DataFrame) -> list[TrainedCharacter]:
    counts = trained.group_by("character_id", "character", "work").len().sort("character_id")
    return [
        TrainedCharacter(character_id=character_id, name=name, work=work, samples=samples)
        for character_id, name, work, samples in counts.rows()
    ]


def _value_counts(column: pl.Series) -> dict[str, int]:
    return dict(sorted(Counter(column).items()))
