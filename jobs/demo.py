"""`rolecast demo`: the whole pipeline on a bundled play, with small local models and no key."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from ..engine.judging.display.grids import PARAGRAPH_WIDTH
from ..engine.judging.display.summary_text import wrap_verdict
from ..engine.judging.judge_results import JudgeResults
from ..engine.judging.withdrawal import current_playtests, current_summary
from ..engine.models.hf.loading import require_local_extra
from ..engine.store.output import Output
from ..schemas.errors import BadInput
from ..schemas.job import Job
from .job_file import load_job
from .run import RunResult, run

DEFAULT_FOLDER = Path("runs/demo")

NEXT_STEPS = """\
The demo's teacher is a 360M model and its data one short play, so that it runs on a laptop.
Real data wants a stronger teacher and hundreds of samples a character. In {job}, write for example
  teacher: {{kind: api, model: gpt-4.1-mini, api_key_env: OPENAI_API_KEY}}
or, for Ollama,
  teacher: {{kind: api, model: llama3.1:8b, base_url: "http://localhost:11434/v1"}}
then: rolecast run {job}
To talk to a character: rolecast chat {job} --character Tex"""
"""Printed after the demo, with the path of its job file."""

_BUNDLED_FILES = Path(__file__).parent / "demo_files"
_SHOWN_PLAYER = "curious"


def demo(folder: str | Path = DEFAULT_FOLDER) -> RunResult:
    """Copy the play and its job file into the folder, and run the job."""
    return run(set_up_demo(Path(folder)))


def set_up_demo(folder: Path, overrides: Sequence[str] = ()) -> Job:
    """Copy the demo's files into the folder, and load its job.

    A file that is there already is kept, since the user may have edited it.
    """
    require_local_extra()
    if (folder / "job.yaml").exists() and not (folder / "play.txt").exists():
        raise BadInput(f"{folder}: holds a job of your own; give the demo another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("play.txt", "job.yaml"):
            if not (folder / name).exists():
                (folder / name).write_bytes((_BUNDLED_FILES / name).read_bytes())
    except OSError as error:
        raise BadInput(f"{folder}: cannot write the demo here ({error.strerror})") from None
    return load_job(folder / "job.yaml", overrides)


def closing_words(job: Job) -> str:
    """Return each student's verdict, and a chat in which it and its base met the same player."""
    output = Output.at(job.output)
    summary = current_summary(job, output)
    if summary is None:
        return ""
    paragraphs = []
    for info in summary.candidates:
        if info.role == "student" and info.opponent and info.name in summary.verdict:
            paragraphs.append(wrap_verdict(summary.verdict[info.name]))
            paragraphs += _chat_paragraphs(output, summary, [info.opponent, info.name])
    return "\n\n".join(paragraphs)


def _chat_paragraphs(output: Output, summary: JudgeResults, names: Sequence[str]) -> Iterator[str]:
    chats = current_playtests(output, summary).filter(
        pl.col("reply").is_not_null(), player=_SHOWN_PLAYER
    )
    turns = chats.filter(character_id=pl.first("character_id")).collect()
    if turns.is_empty():
        return
    yield f"A {_SHOWN_PLAYER} player meets {summary.characters[turns['character_id'][0]]}:"
    for turn in turns.sort("turn").partition_by("turn", maintain_order=True):
        replies = dict(turn.select("candidate", "reply").iter_rows())
        said = {"player": turn["message"][0]} | {name: replies.get(name, "") for name in names}
        width = max(map(len, said))
        yield "\n".join(_labelled(f"{name:>{width}}: ", text) for name, text in said.items())


def _labelled(label: str, text: str) -> str:
    return textwrap.fill(label + text, PARAGRAPH_WIDTH, subsequent_indent=" " * len(label))
