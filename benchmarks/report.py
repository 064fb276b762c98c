"""Time and size of the report on a made-up output: python benchmarks/report.py FOLDER

A fifth of the characters speak Chinese, and a tenth of the samples are 30-turn dialogues.
"""

import argparse
import random
import time
from pathlib import Path

from rolecast.engine.store.journal import Journal
from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import publish_table, to_arrow
from rolecast.jobs import report
from rolecast.schemas.records import Character, Line, Message, Sample
from rolecast.schemas.requests import Reply

LINES = 100_000
JOB = """\
output: out
sources: [none.txt]
teacher: {model: none}
recipes: {role_gpt: {samples: 30}, experiences: {samples: 4}}
"""
RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices("etaoinshrdlu", k=RANDOM.randint(2, 7))) for _ in range(5000)]
SAID = {
    "en": " ".join(RANDOM.choices(WORDS, k=1_000_000)),
    "zh": "".join(chr(0x4E00 + RANDOM.randrange(3000)) for _ in range(1_000_000)),
}


def text(language: str, words: int) -> str:
    start, length = RANDOM.randrange(900_000), RANDOM.randint(words // 2, words * 3 // 2)
    return SAID[language][start : start + length * (6 if language == "en" else 2)]


def sample(who: Character, number: int) -> Sample:
    long, tongue = number % 10 == 9, who.language
    turns = [Message(role="system", content=who.description or "")]
    for _ in range(15 if long else 1):
        habit = f"{who.catchphrases[0]}, " * (RANDOM.random() < 0.4)
        turns.append(Message(role="user", content=text(tongue, 15)))
        turns.append(Message(role="assistant", content=habit + text(tongue, 50)))
    key, recipe = RANDOM.randbytes(12).hex(), "experiences" if long else "role_gpt"
    cited = [f"l{RANDOM.randrange(LINES)}" for _ in range(10)]
    place = key, who.character_id, who.name, who.work, tongue, recipe
    return Sample(*place, "train", key, key, 0, turns, [], None, cited, "none", "{}")


def make(output: Output, characters: int, samples: int) -> None:
    cast = [
        Character(f"c{n}", text(tongue, 2), f"Work {n // 30}", tongue, (), 40, *profile)
        for n in range(characters)
        for tongue in ["en" if n % 5 else "zh"]
        for profile in [(text(tongue, 90), (text(tongue, 4),))]
    ]
    lines = [Line(f"l{n}", "", "", n, "Ada", text("en", 25), "a.txt", n) for n in range(LINES)]
    publish_table(output, "characters", [to_arrow("characters", cast)])
    publish_table(output, "lines", [to_arrow("lines", lines)])
    each = range(samples // characters)
    parts = (to_arrow("samples", [sample(who, n) for n in each]) for who in cast)
    publish_table(output, "samples", parts)
    for who in cast:
        journal = Journal(output.journal / who.character_id / "role_gpt")
        for n in each:
            reply = Reply(text(who.language, 50), "stop", 500, 70, 0.0003)
            journal.put(str(n), reply, model="none", source="none")
        journal.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="made on the first run, and then reused")
    parser.add_argument("--characters", type=int, default=5000)
    parser.add_argument("--samples", type=int, default=170_000)
    given = parser.parse_args()
    if not given.folder.exists():
        make(Output.at(given.folder / "out"), given.characters, given.samples)
        (given.folder / "job.yaml").write_text(JOB)
    start, cpu = time.monotonic(), time.process_time()
    size = report(given.folder / "job.yaml").stat().st_size
    seconds, cpu = time.monotonic() - start, time.process_time() - cpu
    print(f"{seconds:.1f} s ({cpu:.1f} s of CPU), {size / 1e6:.2f} MB")
