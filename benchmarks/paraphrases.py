"""Measure the search for paraphrases: its accuracy, what it leaves to score, and its speed.

    python benchmarks/paraphrases.py PAIRS.jsonl --instructions FILE... --samples 170000

A line of PAIRS has `a`, `b` and `duplicate`. The threshold is chosen on its even rows, as the
lowest multiple of 0.05 that is right three times in five, and is then measured on the odd rows.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rolecast.engine.judging.paraphrases import (
    ENGLISH_MODEL,
    MULTILINGUAL_MODEL,
    ParaphraseModel,
    paraphrased_ids,
)
from rolecast.engine.models.sentence_encoder import SentenceEncoder
from rolecast.engine.store.output import Output
from rolecast.engine.text.language import detect_language

MIN_PRECISION = 0.6
THRESHOLDS = [step / 20 for step in range(10, 20)]
TEST_EVERY = 10


def main() -> None:
    """Print each model's accuracy, and then a line for each file of instructions."""
    parser = argparse.ArgumentParser(description="Measure the search for paraphrases.")
    parser.add_argument("pairs", type=Path, help="labelled pairs of questions")
    parser.add_argument("--instructions", type=Path, nargs="*", default=[], help="JSON Lines files")
    parser.add_argument("--samples", type=int, default=170_000, help="made from each file")
    arguments = parser.parse_args()
    for model in (ENGLISH_MODEL, MULTILINGUAL_MODEL):
        print_accuracy(model, read_rows(arguments.pairs))
    for path in arguments.instructions:
        print_questions_left(path, arguments.samples)


def print_accuracy(model: ParaphraseModel, pairs: list[dict[str, Any]]) -> None:
    """Print the threshold that the even rows choose, and its precision and recall on each half."""
    encoder = SentenceEncoder(model.name)
    first, second = (encoder.encode([pair[side] for pair in pairs]) for side in "ab")
    similarity = (first * second).sum(axis=1)
    is_duplicate = np.array([pair["duplicate"] for pair in pairs])
    chosen = min(
        threshold
        for threshold in THRESHOLDS
        if (flagged := is_duplicate[::2][similarity[::2] >= threshold]).size
        and flagged.mean() >= MIN_PRECISION
    )
    print(f"{model.name}: chosen {chosen}, in use {model.threshold}")
    for title, rows in {"development": np.s_[::2], "held out": np.s_[1::2]}.items():
        flagged = is_duplicate[rows][similarity[rows] >= chosen]
        precision = f"{flagged.sum()}/{flagged.size}"
        print(
            f"  {title}: precision {precision}, recall {flagged.sum()}/{is_duplicate[rows].sum()}"
        )


def print_questions_left(path: Path, sample_count: int) -> None:
    """Put a file's instructions to enough characters, hold out a tenth, and search twice."""
    texts = [f"{row['instruction']}\n{row.get('input', '')}".strip() for row in read_rows(path)]
    samples = build_samples(texts, sample_count)
    tested = samples.filter(split="test")
    with tempfile.TemporaryDirectory() as folder:
        output = Output.at(folder)
        output.table("samples").mkdir(parents=True)
        samples.write_parquet(f"{output.table('samples')}/part-00000.parquet")
        seconds = []
        for _ in range(2):
            started = time.process_time()
            ids = paraphrased_ids(output, tested["id"].to_list(), ())
            seconds.append(time.process_time() - started)
    left_out = tested.filter(pl.col("id").is_in(list(ids)))["group"].n_unique()
    print(
        f"{path.name}: {left_out} of {tested['group'].n_unique()} test instructions are left out; "
        f"{len(samples):,} samples take {seconds[0]:.1f} processor seconds, then {seconds[1]:.1f}"
    )


def build_samples(texts: list[str], count: int) -> pl.DataFrame:
    """Return the columns of `samples` that the search reads."""
    number = pl.int_range(count)
    instruction = number % len(texts)
    question = pl.struct(role=pl.lit("user"), content=pl.lit(pl.Series(texts)).gather(instruction))
    answer = pl.struct(role=pl.lit("assistant"), content=pl.lit("So it is."))
    return pl.select(
        id=number.cast(pl.String),
        character_id=(number // len(texts)).cast(pl.String),
        language=pl.lit(detect_language(" ".join(texts))),
        recipe=pl.lit("role_gpt"),
        split=pl.when(instruction % TEST_EVERY == 0)
        .then(pl.lit("test"))
        .otherwise(pl.lit("train")),
        group=instruction.cast(pl.String),
        messages=pl.concat_list(question, answer),
    )


def read_rows(path: Path) -> list[dict[str, Any]]:
    """Read a JSON Lines file."""
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


if __name__ == "__main__":
    main()
