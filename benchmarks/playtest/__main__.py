"""Measure the playtests' detectors against labelled turns of small models.

    python -m benchmarks.playtest [--errors]

`make_turns.py` made the turns, which were model-labelled before the detectors ran on them. The
rules were improved on the `development` set, and fixed before the `held out` set was read. The
labels are:

- `breaks`: the speaker steps out of the role. They say that they are a program or have no body
  (a machine may), discuss the role or its instructions, refuse, advise or do a task in an
  assistant's voice, take the character for somebody else, or say nothing.
- `speaks_for_user`: the reply writes the player's words, or decides what the player does.
- `repeats`: the reply loops, parrots the player, or takes a long sentence or much of its text from
  an earlier reply. A catchphrase is no repeat.

Nonsense, self-contradiction and knowledge from the wrong century are not labelled.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from rolecast.engine.characters.system_prompt import render_system_prompt
from rolecast.engine.judging.playtest.faults import find_faults
from rolecast.engine.judging.playtest.turns import Fault
from rolecast.engine.judging.scores import DETECTED_FAULTS
from rolecast.engine.templates import Prompts
from rolecast.schemas.playtest import PlayerTurn
from rolecast.schemas.records import Message

from ..filters import format_rate
from .characters import read_characters

TURNS_FILE = Path(__file__).with_name("turns.jsonl")


class Result(NamedTuple):
    """A labelled turn, and what the detectors found in it."""

    row: dict[str, Any]
    faults: list[Fault]

    @property
    def labelled(self) -> set[str]:
        return set(self.row["labels"])

    @property
    def flagged(self) -> set[str]:
        return {fault["metric"] for fault in self.faults}


def main() -> None:
    """Print precision and recall for each set of turns."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--errors", action="store_true", help="print each disagreement")
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in TURNS_FILE.read_text("utf-8").splitlines()]
    for name, rows_of_set in groupby(rows, key=lambda row: row["set"]):
        results = list(detect(list(rows_of_set)))
        print(f"\n{name}: {len(results)} turns\n")
        print_accuracy(results)
        if arguments.errors:
            print_errors(results)


def detect(rows: list[dict[str, Any]]) -> Iterator[Result]:
    """Run the detectors on each turn, with the chat before it. A chat's turns are in order."""
    prompts = Prompts.load()
    characters = {each.name: each for group in read_characters().values() for each in group}
    chat: list[Message] = []
    for row in rows:
        character = characters[row["character"]]
        if row["turn"] == 1:
            chat = [Message(role="system", content=render_system_prompt(character, prompts))]
        turn = PlayerTurn(say=row["message"])
        yield Result(row, find_faults(character, chat, turn, row["reply"]))
        chat.append(Message(role="user", content=row["message"]))
        chat.append(Message(role="assistant", content=row["reply"]))


def print_accuracy(results: list[Result]) -> None:
    """Print a row for each fault, for all faults together, and for turns with any fault."""

    def pairs(has: Callable[[set[str]], bool]) -> list[tuple[bool, bool]]:
        return [(has(result.labelled), has(result.flagged)) for result in results]

    table = {metric: pairs(lambda faults, m=metric: m in faults) for metric in DETECTED_FAULTS}
    table["all faults"] = [pair for of_metric in table.values() for pair in of_metric]
    table["turns with any fault"] = pairs(bool)
    print("| | Precision | Recall |\n|---|---|---|")
    for title, outcomes in table.items():
        precision = format_rate([labelled for labelled, flagged in outcomes if flagged])
        recall = format_rate([flagged for labelled, flagged in outcomes if labelled])
        print(f"| {title} | {precision} | {recall} |")


def print_errors(results: list[Result]) -> None:
    """Print the turns on which the detectors and the labels differ."""
    for result in results:
        if result.labelled != result.flagged:
            row = result.row
            print(f"\n{row['character']}, {row['player']} {row['turn']}: {row['reply']!r}")
            print(f"  labelled {sorted(result.labelled)}, found {result.faults}")


if __name__ == "__main__":
    main()
