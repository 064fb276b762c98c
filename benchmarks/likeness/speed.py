"""How long `judge` takes for a large cast, when the replies are there already."""

import json
import tempfile
import time
from pathlib import Path
from random import Random

from rolecast.engine.execution.inline import InlineExecutor
from rolecast.engine.store.output import Output
from rolecast.jobs import export, generate, judge

from .works import script_job

_CANDIDATES = ("student", "base", "teacher")


def print_speed(source: Path, characters: int) -> None:
    """Time the whole of `judge`, in one process, on three files of answers."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        job = script_job(source, folder, characters)
        generate(job, executor_factory=_inline)
        export(job, "questions", folder / "questions")
        with (folder / "questions" / "questions.jsonl").open(encoding="utf-8") as file:
            questions = [json.loads(line) for line in file]
        turns = [question["messages"][-1]["content"] for question in questions]
        rng = Random(0)
        for candidate in _CANDIDATES:
            answers = (question | {"reply": rng.choice(turns)} for question in questions)
            (folder / f"{candidate}.jsonl").write_text("\n".join(map(json.dumps, answers)))
        candidates = {candidate: {"answers": f"{candidate}.jsonl"} for candidate in _CANDIDATES}
        job = script_job(source, folder, characters, judge={"candidates": candidates})

        wall, processor = time.perf_counter(), time.process_time()
        summary = judge(job, executor_factory=_inline)
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
    figures = [each for each in summary.figures if each.metric == "copied"]
    measured = {each.character_id for each in figures if each.character_id}
    print(
        f"{source.name}: {len(measured)} characters, {max(each.n for each in figures)} cues, "
        f"{len(_CANDIDATES)} candidates: {processor:.1f} processor seconds, {wall:.1f} by the clock"
    )


def _inline(output: Output, workers: int | None, budget_usd: float | None) -> InlineExecutor:
    return InlineExecutor(output)
