"""Measure how well and how fast sources are read.

    python benchmarks/reading.py DATA
    python benchmarks/reading.py DATA --teacher MODEL --base-url URL --draw 60
    python -m benchmarks.reading --made-up 3000

DATA holds `plays/NAME.txt` with `plays/truth/NAME.json` (speeches by speaker), `novels/NAME/` in
the layout of the Project Dialogism Novel Corpus, and `tables/*.csv`. With `--teacher`, it measures
only that model, on a draw of the labelled quotations to which the rules give no speaker. With
`--made-up`, it times only game scripts, chat logs and documents of that many lines.
"""

import argparse
import ast
import csv
import gc
import json
import random
import re
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from rapidfuzz import fuzz, process

from rolecast.engine.cast.attribution import attribution_shards
from rolecast.engine.sources.front_matter import book_lines
from rolecast.engine.sources.novels.novel import attributed_paragraphs
from rolecast.engine.sources.read import read_sources
from rolecast.engine.store.output import Output
from rolecast.engine.templates import Prompts
from rolecast.jobs.cast import cast
from rolecast.jobs.executors import open_inline_executor
from rolecast.schemas.job import Job

TIMING_ROUNDS = 2
MIN_SPEECHES_OF_LARGE_PART = 25
MIN_SPEECHES_OF_REPORTED_SPEAKER = 5
COMPARED_LETTERS = 40
TEACHER_TIMEOUT_SECONDS = 1800
_ARTICLE_OR_PUNCTUATION = re.compile(r"^the |[\W_]")


def main() -> None:
    """Measure the readers, or else a teacher."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--made-up", type=int, metavar="LINES")
    parser.add_argument("--teacher", help="the model that attributes the quotations")
    parser.add_argument("--base-url", help="its endpoint")
    parser.add_argument("--concurrency", type=int, default=6)
    parser.add_argument("--novel", default="*", help="the one folder of DATA/novels to ask about")
    parser.add_argument("--draw", type=int, default=60, help="quotations from each novel")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.made_up:
        time_made_up_files(args.made_up)
        return
    if not args.data:
        parser.error("give DATA, or --made-up")
    if not args.teacher:
        measure_readers(args.data)
        return
    teacher = {
        "model": args.teacher,
        "base_url": args.base_url,
        "concurrency": args.concurrency,
        "timeout": TEACHER_TIMEOUT_SECONDS,
    }
    print("novel: unattributed quotations drawn; given a speaker; right")
    for folder in sorted(args.data.glob(f"novels/{args.novel}")):
        print(f"  {folder.name}: {score_teacher(folder, teacher, args.draw, args.seed)}")


def measure_readers(data: Path) -> None:
    """Print the scores of every play and novel, and then the timings."""
    print("play: parts of 25 speeches within 3% or 3; the worst; unknown speakers with 5 or more")
    for truth in sorted(data.glob("plays/truth/*.json")):
        print(f"  {truth.stem}: {score_play(data / 'plays' / f'{truth.stem}.txt', truth)}")
    print("novel: explicit quotations right; all attributed; right among those")
    for folder in sorted(data.glob("novels/*")):
        print(f"  {folder.name}: {score_novel(folder)}")
    print("processor seconds: once; ten times as large")
    timed_files = [
        *sorted(data.glob("tables/*.csv")),
        *sorted(data.glob("plays/*.txt"))[:1],
        *sorted(data.glob("novels/*/*.txt"))[:1],
    ]
    for path in timed_files:
        print(f"  {path.name}: {time_reading(path)}")


def time_made_up_files(lines: int) -> None:
    """Print the timings of the formats that DATA has no files of."""
    # Imported here, since it needs the repository's root on the path, which `-m` gives.
    from benchmarks.made_up_sources import made_up_files

    print(f"processor seconds: about {lines:,} lines; ten times as many")
    large = made_up_files(10 * lines)
    for name, content in made_up_files(lines).items():
        print(f"  {name}: {time_tenfold(Path(name).suffix, content, large[name])}", flush=True)


def score_play(path: Path, truth_path: Path) -> str:
    """Compare each part's number of speeches with the true number."""
    expected: Counter[str] = Counter()
    for name, count in json.loads(truth_path.read_text(encoding="utf-8")).items():
        expected[name.lower()] += count
    actual: Counter[str] = Counter()
    unknown_speakers = []
    for speaker in cast(path).speakers:
        name = speaker.name.lower()
        # Editions differ in names: King, KING CLAUDIUS. The larger part wins a tie.
        unmatched = [part for part, _ in expected.most_common() if part not in actual]
        nearest = process.extractOne(name, unmatched, scorer=fuzz.token_set_ratio, score_cutoff=75)
        if name in expected:
            actual[name] += speaker.speeches
        elif nearest:
            actual[nearest[0]] += speaker.speeches
        elif speaker.speeches >= MIN_SPEECHES_OF_REPORTED_SPEAKER:
            unknown_speakers.append(speaker.name)
    errors = {
        name: abs(actual[name] - count)
        for name, count in expected.items()
        if count >= MIN_SPEECHES_OF_LARGE_PART
    }
    close = sum(error <= max(3, 0.03 * expected[name]) for name, error in errors.items())
    worst = max(errors, key=lambda name: errors[name])
    return (
        f"{close} of {len(errors)}; {worst} {actual[worst]} for {expected[worst]}; "
        f"{unknown_speakers}"
    )


def score_novel(folder: Path) -> str:
    """Score attribution. A speaker is right if the corpus lists that name for the true speaker."""
    rows, aliases = _read_labels(folder)
    lines, _ = book_lines((folder / "novel_text.txt").read_text(encoding="utf-8"))
    quotes = [quote for paragraph in attributed_paragraphs(lines) for quote in paragraph.quotes]
    indexes = _find_quotations([quote.text for quote in quotes], rows)
    speakers = [None if index is None else quotes[index].speaker for index in indexes]
    is_right = [
        _letters(speaker or "") in aliases.get(row["speaker"], ())
        for row, speaker in zip(rows, speakers, strict=True)
    ]
    explicit = [index for index, row in enumerate(rows) if row["quoteType"] == "Explicit"]
    explicit_right = sum(is_right[index] for index in explicit)
    attributed = sum(map(bool, speakers))
    return (
        f"{explicit_right / len(explicit):.1%} of {len(explicit)}; "
        f"{attributed / len(rows):.1%} of {len(rows)}; "
        f"{sum(is_right) / attributed:.1%}"
    )


def score_teacher(folder: Path, teacher: dict[str, object], draw: int, seed: int) -> str:
    """Ask a teacher about a draw of the unattributed quotations, as `generate` would."""
    rows, aliases = _read_labels(folder)
    with tempfile.TemporaryDirectory() as scratch:
        settings = {
            "output": scratch,
            "sources": [str(folder.resolve() / "novel_text.txt")],
            "teacher": teacher,
            "cast": {"attribution": "teacher"},
        }
        job = Job.model_validate(settings)
        sources = read_sources(job.sources, folder)
        unknown = sources.quotations
        spoken = [line for line in sources.lines if line.speaker or line.line_id in unknown]
        texts = [unknown.get(line.line_id, line.text) for line in spoken]
        truth = {
            spoken[index].line_id: row["speaker"]
            for index, row in zip(_find_quotations(texts, rows), rows, strict=True)
            if index is not None and not spoken[index].speaker
        }
        drawn = random.Random(seed).sample(list(truth), min(draw, len(truth)))
        asked = replace(sources, quotations={each: unknown[each] for each in drawn})
        output = Output.for_new_run(scratch)
        shards = attribution_shards(job, asked, output, Prompts.load())
        with open_inline_executor(output, None, None) as executor:
            results = executor.run(shards, "Speakers")
    if executor.stopped:
        return f"stopped: {executor.stopped}"
    answers = {each: name for result in results for each, name in (result.value or {}).items()}
    right = sum(_letters(name) in aliases.get(truth[each], ()) for each, name in answers.items())
    return f"{len(drawn)} of {len(truth)}; {len(answers)}; {right}"


def time_reading(path: Path) -> str:
    """Time a file and ten copies of it, to show whether reading scales linearly."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".txt":
        lines, _ = book_lines(text)
        text = "\n".join(lines)
    content = f"{text}\n".encode()
    return time_tenfold(path.suffix, content, content * 10)


def time_tenfold(suffix: str, content: bytes, tenfold_content: bytes) -> str:
    """Time the reading of a file, and of one ten times as large."""
    small_times = []
    large_times = []
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder, f"1{suffix}")
        small.write_bytes(content)
        large = Path(folder, f"10{suffix}")
        large.write_bytes(tenfold_content)
        # Ten small readings last as long as a large one, so noise weighs on both alike.
        for _ in range(TIMING_ROUNDS):
            small_times.append(_seconds_per_read(small, repeats=10))
            large_times.append(_seconds_per_read(large, repeats=1))
    once = min(small_times)
    tenfold = min(large_times)
    return f"{once:.2f}; {tenfold:.2f} ({tenfold / once:.1f} times)"


def _read_labels(folder: Path) -> tuple[list[dict[str, str]], dict[str, set[str]]]:
    """Return the corpus's quotations in order, and the names that it lists for each speaker."""
    aliases = {}
    for row in _read_csv(folder / "character_info.csv"):
        names = [row["Main Name"], *ast.literal_eval(row["Aliases"])]
        aliases[row["Main Name"]] = set(map(_letters, names))
    rows = _read_csv(folder / "quotation_info.csv")
    rows.sort(key=lambda row: json.loads(row["quoteByteSpans"]))
    return rows, aliases


def _find_quotations(texts: list[str], rows: list[dict[str, str]]) -> list[int | None]:
    """Return the index of our text for each of the corpus's quotations, by its opening letters.

    Ours is the quotation up to its first tag, or all of it.
    """
    openings = [_letters(text)[:COMPARED_LETTERS] for text in texts]
    indexes = []
    position = 0
    for row in rows:
        parts = ast.literal_eval(row["subQuotationList"])
        wanted = {_letters(text)[:COMPARED_LETTERS] for text in (parts[0], " ".join(parts))}
        ahead = range(position, min(position + 60, len(texts)))
        behind = reversed(range(max(0, position - 30), position))
        index = next((i for i in [*ahead, *behind] if openings[i] in wanted), None)
        indexes.append(index)
        if index is not None:
            position = index + 1
    return indexes


def _seconds_per_read(path: Path, repeats: int) -> float:
    gc.collect()
    start = time.process_time()
    for _ in range(repeats):
        cast(path)
    return (time.process_time() - start) / repeats


def _read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _letters(text: str) -> str:
    return _ARTICLE_OR_PUNCTUATION.sub("", text.lower())


if __name__ == "__main__":
    main()
