"""Measure the filters' accuracy on labelled replies and question pairs, and their speed.

    python benchmarks/filters.py LABELS_FOLDER [SOURCE ...]

The rules were written with the even rows of each file in view. The odd rows are held out.
The filters that compare with a work are tried on good replies against each SOURCE.
"""

import argparse
import json
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from rolecast.engine.filters.chain import FilterChain
from rolecast.engine.filters.cleaning import clean_reply
from rolecast.engine.filters.draft import Draft
from rolecast.engine.filters.duplicates import NearDuplicates
from rolecast.engine.filters.overused_phrases import OverusedPhrases
from rolecast.engine.filters.work_index import WorkIndex
from rolecast.engine.text.language import detect_language
from rolecast.jobs import cast
from rolecast.schemas.filters import Filters
from rolecast.schemas.records import Character, Line, Message

Row = dict[str, Any]
SPLITS = {"Development": slice(0, None, 2), "Held out": slice(1, None, 2), "All": slice(None)}
# Each is a title, the name of a file, and the `subset` of its rows.
REPLY_SETS = [
    ("Refusals", "refusals", None),
    ("AI admissions", "ai_identity", None),
    ("In character, random", "in_character", "random"),
    ("In character, hard", "in_character", "hard"),
    ("Plain answers", "plain_answers", None),
]
SIMILARITIES = (0.5, 0.65, 0.75, 0.9)
SOURCE_REASONS = ("pasted_line", "wrong_addressee", "invented_name", "overused_phrase")
FILTER_CHAIN = FilterChain(Filters())


def main() -> None:
    """Print the tables of accuracy, and then the timings."""
    parser = argparse.ArgumentParser(description="Measure the filters on labelled data.")
    parser.add_argument("labels", type=Path, help="the folder of labelled JSON Lines files")
    parser.add_argument("sources", type=Path, nargs="*", help="plays or novels")
    parser.add_argument("--questions", type=int, default=200_000, help="for the scaling test")
    arguments = parser.parse_args()
    print_rejection_rates(arguments.labels)
    print_duplicate_accuracy(load_rows(arguments.labels, "paraphrases"))
    works = {path.stem: cast(path).lines for path in arguments.sources}
    if works:
        print_false_rejects(arguments.labels, works)
    print_filter_speed(load_rows(arguments.labels, "in_character"), works)
    print_duplicate_speed(arguments.questions)


def print_rejection_rates(labels: Path) -> None:
    """Print how many replies of each labelled set are rejected, for any reason."""
    print(f"| Rejected | {' | '.join(SPLITS)} |\n|---|---|---|---|")
    for title, file_name, subset in REPLY_SETS:
        rows = load_rows(labels, file_name)
        cells = [
            format_rate([is_rejected(row) for row in rows[split] if row.get("subset") == subset])
            for split in SPLITS.values()
        ]
        print(f"| {title} | {' | '.join(cells)} |")


def print_duplicate_accuracy(pairs: list[Row]) -> None:
    """Print the precision and recall of the near-duplicate search at several similarities."""
    headers = [f"{split}: {measure}" for split in SPLITS for measure in ("precision", "recall")]
    print(f"\n| `similarity` | {' | '.join(headers)} |\n|---{'|---' * len(headers)}|")
    for similarity in SIMILARITIES:
        cells = []
        for split in SPLITS.values():
            results = [(pair["duplicate"], is_matched(pair, similarity)) for pair in pairs[split]]
            precision = format_rate([duplicate for duplicate, matched in results if matched])
            recall = format_rate([matched for duplicate, matched in results if duplicate])
            cells += [precision, recall]
        print(f"| {similarity} | {' | '.join(cells)} |")


def print_false_rejects(labels: Path, works: dict[str, Sequence[Line]]) -> None:
    """Print how many good replies each filter that compares with a work rejects.

    The labelled replies come from other works, so they show what matches by chance.
    """
    print(f"\n| Good replies | Count | {' | '.join(SOURCE_REASONS)} |\n|---|---|---|---|---|---|")
    all_works = WorkIndex([line for lines in works.values() for line in lines])
    for name in ("in_character", "plain_answers"):
        print_reasons(name, map(labelled_draft, load_rows(labels, name)), all_works)
    for name, lines in works.items():
        print_reasons(f"{name}, odd lines", real_drafts(lines), WorkIndex(lines[::2]))


def print_reasons(title: str, drafts: Iterable[Draft], work: WorkIndex) -> None:
    """Print one row of the table of false rejects."""
    reasons = Counter(map(Screening(work), drafts))
    counts = " | ".join(str(reasons[reason]) for reason in SOURCE_REASONS)
    print(f"| {title} | {reasons.total():,} | {counts} |")


def print_filter_speed(rows: list[Row], works: dict[str, Sequence[Line]]) -> None:
    """Print the time that it takes to clean and filter one reply, alone and against each work."""
    print(f"\nCleaning and screening: {mean_microseconds(is_rejected, rows):.0f} µs a reply")
    for name, lines in works.items():
        screening = Screening(WorkIndex(lines))
        start = time.process_time()
        screening(labelled_draft(rows[0]))
        seconds = time.process_time() - start
        cost = mean_microseconds(lambda row, screen=screening: screen(labelled_draft(row)), rows)
        print(f"With {name}: {cost:.0f} µs a reply, and {seconds:.2f} s for its index")


class Screening:
    """The default filters and the check for overuse, as a shard of each character runs them."""

    def __init__(self, work: WorkIndex) -> None:
        self._work = work
        self._chain = FilterChain(Filters(), work=work)
        self._overuse: dict[Character, OverusedPhrases] = {}

    def __call__(self, draft: Draft) -> str | None:
        """Return the reason for which a draft is rejected, if it is."""
        character = draft.character
        if character not in self._overuse:
            self._overuse[character] = OverusedPhrases(character, self._work)
        turns = [*draft.history, Message(role="assistant", content=draft.reply)]
        rejection = self._chain(draft) or self._overuse[character].admit(turns)
        return rejection.reason if rejection else None


def real_drafts(lines: Sequence[Line]) -> Iterable[Draft]:
    """Yield each odd line as a reply on a passage, to a user who is the line's real cue."""
    language = detect_language(" ".join(line.text for line in lines[:200])) or "en"
    speeches = [(index, line) for index, line in enumerate(lines) if line.speaker]
    for (_, cue), (index, line) in pairwise(speeches):
        if index % 2 and line.speaker and cue.speaker != line.speaker:
            character = Character("", line.speaker, line.work, language)
            question = f"{cue.speaker}: {cue.text}"
            history = [Message(role="user", content=question)]
            yield Draft(character, "", question, line.text, history=history, cites_passage=True)


def print_duplicate_speed(max_questions: int) -> None:
    """Print the time of a near-duplicate search in two indexes, one ten times the other's size."""
    rng = random.Random(0)
    syllables = [consonant + vowel for consonant in "bdfgklmnprt" for vowel in "aiou"]
    vocabulary = ["".join(rng.choices(syllables, k=3)) for _ in range(30_000)]
    zipf_weights = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    for size in (max_questions // 10, max_questions):
        questions = [
            "Write a short poem for children about "
            + " ".join(rng.choices(vocabulary, cum_weights=zipf_weights, k=rng.randint(3, 8)))
            for _ in range(size)
        ]
        index = NearDuplicates(Filters().similarity)
        cost = mean_microseconds(partial(add_if_new, index), questions)
        print(f"Near-duplicates among {size:,} questions on one template: {cost:.0f} µs each")


def is_rejected(row: Row) -> bool:
    """Return whether the default filters reject a row's last message."""
    return FILTER_CHAIN(labelled_draft(row)) is not None


def labelled_draft(row: Row) -> Draft:
    """Return a row's last message, cleaned, as a reply to no question."""
    character = Character(
        character_id="", name=row.get("character", ""), work="", language=row.get("lang", "en")
    )
    reply = clean_reply(row["messages"][-1]["content"], character)
    return Draft(character, recipe="", question="", reply=reply)


def is_matched(pair: Row, similarity: float) -> bool:
    """Return whether a pair's second question is found to repeat its first."""
    index = NearDuplicates(similarity)
    index.add(pair["a"])
    return index.match(pair["b"]) is not None


def add_if_new(index: NearDuplicates, question: str) -> None:
    """Add a question to the index unless it repeats one there, as generation does."""
    if not index.match(question):
        index.add(question)


def mean_microseconds(function: Callable[[Any], object], items: list[Any]) -> float:
    """Return the mean processor time of calling a function on each item."""
    start = time.process_time()
    for item in items:
        function(item)
    return (time.process_time() - start) / len(items) * 1e6


def format_rate(hits: list[bool]) -> str:
    """Write how many are true as a fraction and a percentage."""
    return f"{sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.1%})" if hits else "none"


def load_rows(labels: Path, name: str) -> list[Row]:
    """Read one of the labelled files."""
    with (labels / f"{name}.jsonl").open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


if __name__ == "__main__":
    main()
