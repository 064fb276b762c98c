"""Choosing what people are shown: pairs of judged replies, and samples to audit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from ....schemas.records import Character, Message
from ...characters.published import read_characters
from ...hashing import digest, uniform_hash
from ...recipes.catalog import PublishedTraits
from ...store.output import Output
from ...store.tables import scan_table
from ..judge_summary import JudgeSummary
from ..questions import choose_questions, ids_by_character, read_questions
from ..scores import TIE
from .sheet_keys import SheetItem, SheetRow

_EMPTY_REPLY = "(no reply)"


@dataclass(frozen=True)
class SheetTask:
    """An item with the texts that a rater sees, by column."""

    item: SheetItem
    cells: dict[str, str]
    replies: tuple[str, ...] = ()
    """For a pair: the candidate's reply, then its opponent's."""


class _JudgedValue(NamedTuple):
    """A win or a rank, and the judge that gave it."""

    judge: str
    value: float


class JudgedReplies:
    """The published replies to some questions, and the LLM judge's verdicts on them."""

    def __init__(self, output: Output, sample_ids: Iterable[str]) -> None:
        rows = scan_table(output, "scores").filter(
            pl.col("sample_id").is_in(list(sample_ids)), pl.col("value").is_not_null()
        )
        self._replies: dict[tuple[str, str], str] = {}
        self._values: dict[tuple[str, str, str | None, int], _JudgedValue] = {}
        for row in rows.collect().iter_rows(named=True):
            if row["metric"] == "rouge_l":
                self._replies[row["sample_id"], row["candidate"]] = row["reply"]
            else:
                key = (row["sample_id"], row["candidate"], row["opponent"], row["order"])
                self._values[key] = _JudgedValue(row["judge"], row["value"])

    def replies(self, sample_id: str, candidate: str, opponent: str) -> tuple[str, str] | None:
        """Return the candidate's reply and its opponent's, or None if either request failed."""
        reply = self._replies.get((sample_id, candidate))
        opponent_reply = self._replies.get((sample_id, opponent))
        return (reply, opponent_reply) if reply is not None and opponent_reply is not None else None

    def verdicts(self, sample_id: str, candidate: str, opponent: str) -> dict[str, float]:
        """Return the candidate's share of the win, under the name of the judge.

        It comes from both orders of the pair, or else from the two ranks in a list. An empty
        reply loses without the judge, so its pair has none.
        """
        if "" in (self.replies(sample_id, candidate, opponent) or ()):
            return {}
        forward = self._values.get((sample_id, candidate, opponent, 0))
        reverse = self._values.get((sample_id, candidate, opponent, 1))
        if forward and reverse:
            return {forward.judge: (forward.value + reverse.value) / 2}
        rank = self._values.get((sample_id, candidate, None, 0))
        opponent_rank = self._values.get((sample_id, opponent, None, 0))
        if not rank or not opponent_rank:
            return {}
        if rank.value == opponent_rank.value:
            return {rank.judge: TIE}
        return {rank.judge: float(rank.value < opponent_rank.value)}


def rating_tasks(
    output: Output, summary: JudgeSummary | None, seed: int, questions: int
) -> list[SheetTask]:
    """Pair each candidate with its opponent, on the questions that the LLM judge sees first."""
    candidates = summary.candidates if summary else []
    opponents = {info.name: info.opponent for info in candidates if info.opponent}
    if not opponents or not questions:
        return []
    chosen = _answered_questions(output, seed).head(questions)
    judged = JudgedReplies(output, chosen["id"])
    characters = _characters_by_id(output)
    tasks = []
    for character_id, sample_ids in ids_by_character(chosen).items():
        for question in read_questions(output, character_id, sample_ids):
            cells = _context_cells(characters[character_id], question.prompt)
            cells["facts"] = question.factual_reference or ""
            for candidate, opponent in opponents.items():
                replies = judged.replies(question.id, candidate, opponent)
                if not replies:
                    continue
                item = SheetItem(
                    **question.score_columns,
                    candidate=candidate,
                    opponent=opponent,
                    texts=digest(replies),
                    identical=replies[0] == replies[1],
                    verdicts=judged.verdicts(question.id, candidate, opponent),
                )
                shown = tuple(reply or _EMPTY_REPLY for reply in replies)
                tasks.append(SheetTask(item, cells, shown))
    return tasks


def audit_tasks(output: Output, seed: int, count: int) -> list[SheetTask]:
    """Draw uniformly from all kept samples, so that an audit's shares are those of the data set."""
    table = scan_table(output, "samples")
    sample_ids = table.select("id").collect()["id"].to_list()
    sample_ids.sort(key=lambda sample_id: uniform_hash(seed, "audit", sample_id))
    samples = table.filter(pl.col("id").is_in(sample_ids[:count])).collect().to_dicts()
    traits = PublishedTraits(output)
    cited_ids = [line_id for sample in samples for line_id in _cited_line_ids(sample, traits)]
    lines = _read_lines(output, cited_ids)
    characters = _characters_by_id(output)
    tasks = []
    for sample in samples:
        messages = sample["messages"]
        cited = [lines[line_id] for line_id in _cited_line_ids(sample, traits) if line_id in lines]
        cells = _context_cells(characters[sample["character_id"]], messages[:-1])
        cells["reply"] = messages[-1]["content"]
        cells["facts"] = "\n".join(cited) or sample["plain_answer"] or ""
        item = SheetItem(
            sample_id=sample["id"],
            character_id=sample["character_id"],
            recipe=sample["recipe"],
            split=sample["split"],
            group=sample["group"],
            texts=digest(messages),
        )
        tasks.append(SheetTask(item, cells))
    return tasks


def shuffle_for_rater(
    tasks: Sequence[SheetTask], seed: int, rater: int
) -> list[tuple[SheetRow, dict[str, str]]]:
    """Return one rater's rows with their cells, in an order of the rater's own.

    Each candidate is A in half of its pairs: its sides alternate, from a random first one.
    """

    def draw(*key: object) -> float:
        return uniform_hash(seed, rater, *key)

    is_next_swapped: dict[str | None, bool] = {}
    rows = []
    for task in sorted(tasks, key=lambda task: draw("side", task.item.id)):
        candidate = task.item.candidate
        swapped = is_next_swapped.get(candidate, draw(candidate) >= 0.5)
        is_next_swapped[candidate] = not swapped
        row = SheetRow(task.item, swapped=swapped and bool(task.replies))
        cells = {"item": row.code} | task.cells
        if task.replies:
            cells["reply_a"], cells["reply_b"] = task.replies[::-1] if swapped else task.replies
        rows.append((row, cells))
    return sorted(rows, key=lambda row_and_cells: draw("order", row_and_cells[0].item.id))


def _answered_questions(output: Output, seed: int) -> pl.DataFrame:
    """Return the held-out questions that were put to the candidates, in the judge's order."""
    answers = scan_table(output, "scores").filter(metric="rouge_l").select("sample_id").collect()
    questions = choose_questions(output, seed)
    return questions.filter(pl.col("id").is_in(answers["sample_id"].implode()))


def _characters_by_id(output: Output) -> dict[str, Character]:
    return {character.character_id: character for character in read_characters(output)}


def _read_lines(output: Output, line_ids: list[str]) -> dict[str, str]:
    """Return the text of each line, after its speaker's name, by id."""
    lines = scan_table(output, "lines").filter(pl.col("line_id").is_in(line_ids)).collect()
    return {
        line_id: f"{speaker}: {text}" if speaker else text
        for line_id, speaker, text in lines.select("line_id", "speaker", "text").rows()
    }


def _context_cells(character: Character, turns: Sequence[Message]) -> dict[str, str]:
    profile = []
    if character.description:
        profile.append(character.description)
    catchphrases = " / ".join(character.catchphrases)
    if catchphrases:
        profile.append(f"Catchphrases: {catchphrases}")
    conversation = [
        f"{'User' if turn['role'] == 'user' else character.name}: {turn['content']}"
        for turn in turns
        if turn["role"] != "system"
    ]
    return {
        "character": f"{character.name} ({character.work})",
        "profile": "\n".join(profile),
        "conversation": "\n".join(conversation),
    }


def _cited_line_ids(sample: dict[str, Any], traits: PublishedTraits) -> list[str]:
    """Return the lines that a sample's facts come from. Examples of style are none of them."""
    if traits.of(sample["recipe"]).evidence == "examples":
        return []
    return sample["evidence"] or []
