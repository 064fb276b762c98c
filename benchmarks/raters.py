"""Run interviews, personality and motivation with a real rater, on two candidates of known order.

    python benchmarks/raters.py earnest.txt FOLDER --rater SmolLM3-3B --base-url URL

`earnest.txt` is Project Gutenberg's text 844. Both candidates are SmolLM2-360M: `prompted` gets
Lady Bracknell's system prompt, and `assistant` has a chat template that puts a plain assistant's in
its place. The rater also writes the questions on motives. Her labels are model-labelled. Replies
are journalled in FOLDER, so a second run buys only what is new.
"""

import argparse
from pathlib import Path
from typing import Any

import polars as pl
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

from rolecast.jobs import generate, judge
from rolecast.schemas.job import Job

CANDIDATE = "HuggingFaceTB/SmolLM2-360M-Instruct"
NAME = "Lady Bracknell"
DESCRIPTION = (
    "You are a haughty Victorian aristocrat, mother of Gwendolen and aunt of Algernon. You judge "
    "everything by birth, money and good society, and disapprove of nearly all of it. You speak in "
    "grand, crushing pronouncements."
)
LABELS = {
    "bfi": {"extraversion": "high", "agreeableness": "low", "openness": "low"},
    "16personalities": {"intuitive": "low", "thinking": "high", "judging": "high"},
    "dtdd": {"narcissism": "high"},
    "empathy": {"empathy": "low"},
    "lms": {"rich": "high", "important": "high"},
}
EVALUATIONS = {
    "interviews": {"questions": 4, "conversations": 1, "rounds": 2},
    "personality": {"labels": {NAME: LABELS}, "questions": 1, "turns": 0},
    "motivation": {"questions": 10},
}
ASSISTANT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{{ 'You are a helpful AI assistant.' if message.role == 'system' and 'NAME' in message.content"
    " else message.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
).replace("NAME", NAME)


def main() -> None:
    """Print the judging's summary, and then every mean, including any that is set aside."""
    parser = argparse.ArgumentParser(description="Run the evaluations with a real rater.")
    parser.add_argument("play", type=Path, help="The Importance of Being Earnest, as plain text")
    parser.add_argument("folder", type=Path, help="where the output is kept")
    parser.add_argument("--rater", required=True, help="the rater's name at the endpoint")
    parser.add_argument("--base-url", required=True, help="an OpenAI-compatible endpoint")
    parser.add_argument("--only", nargs="+", choices=EVALUATIONS, default=list(EVALUATIONS))
    arguments = parser.parse_args()
    job = build_job(arguments)
    generate(job)
    summary = judge(job)
    print(summary)
    for estimate in [*summary.figures, *summary.differences]:
        if estimate.character_id and estimate.metric != "other":
            name = " - ".join(filter(None, [estimate.candidate, estimate.opponent]))
            interval = "" if estimate.low is None else f"{estimate.low:.2f} to {estimate.high:.2f}"
            print(f"{estimate.metric:28}{name:22}{estimate.mean:6.2f}  n={estimate.n} {interval}")
    calls = pl.read_parquet(arguments.folder / "out" / "calls").filter(teacher=arguments.rater)
    print(f"The rater gave {len(calls)} replies, of {calls['output_tokens'].sum()} tokens.")


def build_job(arguments: argparse.Namespace) -> Job:
    """Build a job whose samples are the play's own lines, so that only judging needs a model."""
    rater = {
        "model": arguments.rater,
        "base_url": arguments.base_url,
        "concurrency": 1,
        "timeout": 1800,
    }
    candidates = {
        "assistant": {"kind": "local", "model": str(save_assistant(arguments.folder))},
        "prompted": {"kind": "local", "model": CANDIDATE},
    }
    judging: dict[str, Any] = {
        "candidates": candidates,
        "include_teacher": False,
        "sampling": {"temperature": 0, "max_tokens": 40},
        "questions": 1,
        "sample": 0,
        "likeness": False,
    }
    character = {"description": DESCRIPTION, "catchphrases": [], "machine": False}
    keys = {
        "output": str(arguments.folder.resolve() / "out"),
        "sources": [
            {"path": str(arguments.play.resolve()), "work": "The Importance of Being Earnest"}
        ],
        "workers": 1,
        "teacher": rater,
        "cast": {"names": [NAME], "characters": {NAME: character}},
        "splits": {"test": 0.3},
        "recipes": {"script": {"samples": 20}},
        "judge": judging | {name: EVALUATIONS[name] for name in arguments.only},
    }
    return Job.model_validate(keys, context={"folder": arguments.folder.resolve()})


def save_assistant(folder: Path) -> Path:
    """Make a folder of the candidate's weights, whose chat template never names the character."""
    assistant = folder.resolve() / "assistant"
    if not assistant.exists():
        tokenizer = AutoTokenizer.from_pretrained(CANDIDATE)
        tokenizer.chat_template = ASSISTANT_TEMPLATE
        tokenizer.save_pretrained(assistant)
        for name in ("config.json", "model.safetensors"):
            (assistant / name).symlink_to(hf_hub_download(CANDIDATE, name))
    return assistant


if __name__ == "__main__":
    main()
