"""The report and `review` on a made-up output: python benchmarks/report.py FOLDER

A fifth of the characters speak Chinese, and a tenth of the samples are 30-turn dialogues. It needs
`chromium`, and shuts down the server that it starts.
"""

import argparse
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from playwright.sync_api import Page, sync_playwright

from rolecast.engine.store.journal import Journal
from rolecast.engine.store.output import Output
from rolecast.engine.store.publication import open_publication
from rolecast.engine.store.tables import to_arrow
from rolecast.jobs import report
from rolecast.schemas.records import Character, Line, Message, Sample
from rolecast.schemas.requests import Reply

LINE_COUNT = 100_000
BROWSER_START_MS = 5000
JOB = """\
output: out
sources: [none.txt]
teacher: {model: none}
recipes: {role_gpt: {samples: 30}, experiences: {samples: 4}}
"""
SEARCH = """async (query) => {
  const box = document.querySelector(".filters input");
  const rows = document.querySelector(".rows");
  box.value = query;
  box.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  while (rows.inert) await new Promise(requestAnimationFrame);
}"""
RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices("etaoinshrdlu", k=RANDOM.randint(2, 7))) for _ in range(5000)]
CORPUS = {
    "en": " ".join(RANDOM.choices(WORDS, k=1_000_000)),
    "zh": "".join(chr(0x4E00 + RANDOM.randrange(3000)) for _ in range(1_000_000)),
}
CHARS_PER_WORD = {"en": 6, "zh": 2}


def main() -> None:
    """Make the output if it is not there yet, and time its report and its review."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="made on the first run, and then reused")
    parser.add_argument("--characters", type=int, default=5000)
    parser.add_argument("--samples", type=int, default=170_000)
    parser.add_argument("--review-only", action="store_true")
    args = parser.parse_args()
    if not args.folder.exists():
        write_output(Output.at(args.folder / "out"), args.characters, args.samples)
        (args.folder / "job.yaml").write_text(JOB)
    if not args.review_only:
        time_report(args.folder / "job.yaml")
    time_review(args.folder / "job.yaml")


def time_report(job: Path) -> None:
    """Print how long the offline page takes to write, and its size."""
    with timed("the report is written"):
        size = report(job).stat().st_size
    print(f"  {size / 1e6:.2f} MB")


def time_review(job: Path) -> None:
    """Print how long the server takes to start, and then what a reader waits for in Chromium."""
    (job.parent / "review.jsonl").unlink(missing_ok=True)
    command = [sys.executable, "-c", "from rolecast.jobs.cli import main; main()", "review", job]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            with timed("the server starts"):
                url = server.stdout.readline().strip()
            with sync_playwright() as playwright:
                chromium = shutil.which("chromium")
                browser = playwright.chromium.launch(
                    executable_path=chromium, args=["--disable-gpu"]
                )
                time_reading(browser.new_page(), url)
            print(
                f"the server's memory: {psutil.Process(server.pid).memory_info().rss / 1e9:.2f} GB"
            )
        finally:
            server.terminate()


def time_reading(page: Page, url: str) -> None:
    """Time each step until its rows are on the page. The later searches meet a full review file."""
    page.set_default_timeout(120_000)
    page.wait_for_timeout(BROWSER_START_MS)
    with timed("the page opens"):
        page.goto(url)
        page.wait_for_selector(".sample")
    time_searches(page)
    with timed("all are approved"):
        page.get_by_text("Approve all undecided").click()
        page.wait_for_selector(".status:has-text('Saved.')")
    time_searches(page)


def time_searches(page: Page) -> None:
    """Search for a word, a phrase, a single letter, Chinese, nothing there, and then everything."""
    phrase = " ".join(CORPUS["en"][5000:5100].split()[1:4])
    for query in (WORDS[0], phrase, "e", CORPUS["zh"][5000:5003], "not there", ""):
        with timed(f"  search for {query!r}"):
            page.evaluate(SEARCH, query)


@contextmanager
def timed(label: str) -> Iterator[None]:
    """Print a block's time, and the CPU time of this process, the server and the browser."""

    def cpu_seconds() -> dict[int, float]:
        seconds = {}
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                seconds[process.pid] = sum(process.cpu_times()[:2])
        return seconds

    before = cpu_seconds()
    start = time.monotonic()
    yield
    wall = time.monotonic() - start
    cpu = sum(after - before.get(pid, 0) for pid, after in cpu_seconds().items())
    print(f"{label}: {wall:.2f} s ({cpu:.2f} s of CPU)")


def write_output(output: Output, character_count: int, sample_count: int) -> None:
    """Publish random tables, and journal one reply for each sample."""
    cast = [random_character(number) for number in range(character_count)]
    lines = [random_line(number) for number in range(LINE_COUNT)]
    numbers = range(sample_count // character_count)
    parts = (
        to_arrow("samples", [random_sample(character, number) for number in numbers])
        for character in cast
    )
    with open_publication(output) as publication:
        publication.add_table("characters", [to_arrow("characters", cast)])
        publication.add_table("lines", [to_arrow("lines", lines)])
        publication.add_table("samples", parts)
    for character in cast:
        journal = Journal(output.journal / character.character_id / "role_gpt")
        for number in numbers:
            text = random_text(character.language, 50)
            reply = Reply(text, "stop", input_tokens=500, output_tokens=70, usd=0.0003)
            journal.put(str(number), reply, model="none", source="none")
        journal.close()


def random_text(language: str, mean_words: int) -> str:
    """Return a random slice of the language's corpus."""
    start = RANDOM.randrange(900_000)
    words = RANDOM.randint(mean_words // 2, mean_words * 3 // 2)
    return CORPUS[language][start : start + words * CHARS_PER_WORD[language]]


def random_character(number: int) -> Character:
    """Return a character with a description and one catchphrase."""
    language = "en" if number % 5 else "zh"
    description = random_text(language, 90)
    catchphrase = random_text(language, 4)
    return Character(
        character_id=f"c{number}",
        name=random_text(language, 2),
        work=f"Work {number // 30}",
        language=language,
        speeches=40,
        description=description,
        catchphrases=(catchphrase,),
    )


def random_line(number: int) -> Line:
    """Return a source line for samples to cite."""
    return Line(
        line_id=f"l{number}",
        work="",
        scene="",
        position=number,
        speaker="Ada",
        text=random_text("en", 25),
        file="a.txt",
        file_line=number,
    )


def random_sample(character: Character, number: int) -> Sample:
    """Return a sample that cites ten lines, and whose replies often open with the catchphrase."""
    is_dialogue = number % 10 == 9
    language = character.language
    messages = [Message(role="system", content=character.description or "")]
    for _ in range(15 if is_dialogue else 1):
        opening = f"{character.catchphrases[0]}, " if RANDOM.random() < 0.4 else ""
        messages.append(Message(role="user", content=random_text(language, 15)))
        messages.append(Message(role="assistant", content=opening + random_text(language, 50)))
    sample_id = RANDOM.randbytes(12).hex()
    return Sample(
        id=sample_id,
        character_id=character.character_id,
        character=character.name,
        work=character.work,
        language=language,
        recipe="experiences" if is_dialogue else "role_gpt",
        split="train",
        group=sample_id,
        slot=sample_id,
        attempt=0,
        messages=messages,
        references=[],
        plain_answer=None,
        evidence=[f"l{RANDOM.randrange(LINE_COUNT)}" for _ in range(10)],
        teacher="none",
        meta="{}",
    )


if __name__ == "__main__":
    main()
