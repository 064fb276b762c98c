"""The arguments and help of `rolecast export`."""

from typing import Annotated

import typer

from ..export import DTYPES, FORMATS, QUANTIZATIONS, export
from ..job_file import load_job
from .options import JobFile, Overrides


def export_command(
    job: JobFile,
    format: Annotated[str, typer.Option(help=f"The format to write: {', '.join(FORMATS)}.")],
    output: Annotated[
        str,
        typer.Option(
            metavar="PATH", help="A local folder that is new, empty or an earlier export."
        ),
    ],
    only: Annotated[
        str | None,
        typer.Option(
            metavar="WHERE",
            help="Write only the samples that meet this Polars SQL condition, and their "
            "characters. It may name the same columns as generate --redo.",
        ),
    ] = None,
    student: Annotated[
        str | None, typer.Option(help="For a model: the student, if the job has several.")
    ] = None,
    character: Annotated[
        str | None,
        typer.Option(
            help="For a model: whom the Modelfile plays, as Name or Work/Name. A per_character "
            "student needs this to choose the adapter."
        ),
    ] = None,
    dtype: Annotated[
        str | None,
        typer.Option(
            help=f"For merged: the weights' type, one of {', '.join(DTYPES)}. The default is "
            "float32. 16 bits halve memory and disk, and round away some of the adapter's "
            "change."
        ),
    ] = None,
    quantize: Annotated[
        str | None,
        typer.Option(
            metavar="TYPE",
            help=f"For gguf: the weights' type, one of {', '.join(QUANTIZATIONS)}. The default is "
            "f16. q4_k_m is the better 4-bit type, and needs llama.cpp's llama-quantize.",
        ),
    ] = None,
    overrides: Overrides = [],
) -> None:
    """Write the samples, cards or a model for other programs.

    An export replaces an earlier one only if it succeeds and `.rolecast-export.json` shows that no
    file was added or edited. It names works and models, but no path, address or key.

    Rows for trainers keep thoughts, and also carry `id`, `character`, `work`, `language`, `recipe`
    and `group`. `hf` adds `character_id`, `split`, `references`, `plain_answer`, `teacher` and
    `meta`.

    `prompt-completion` has a row for each reply that is to be learnt, with the turns before it as
    the `prompt`. The rows of one chat share its `id`.

    `preference` pairs a kept reply with each reply to the same prompt that was rejected as
    `ai_identity`, `refusal`, `third_person`, `speaks_for_user`, `prompt_leak`, `contradicts_label`
    or `out_of_style`. It also pairs an edited reply with the one that it replaced, with the
    `reason` `edited`. A pair is left out if its rejected reply holds a secret, a held-out line or a
    phrase of the blocklist.

    Each of the `cards` gains up to five short `train` examples, without thoughts or card markup.
    One that lacks them gets the description, the exact system prompt, and a catchphrase that can
    stand alone as its greeting. `extensions.rolecast` has the rest of the profile. A card without a
    picture gets one of a plain colour. If cards were among the sources, those must be readable.

    `merged` also holds the tokenizer and chat template of training, a model card,
    `system_prompts.json`, and a `Modelfile.CHARACTER_ID` for each character. A Modelfile has a
    `TEMPLATE` only if the chat template just puts fixed text between turns.

    `gguf` holds `model.gguf`, the same prompts and Modelfiles, `cards/`, the base model's licence
    files, and a `README.md` with the terms and the checks' results. The checks run `llama-server`
    on the CPU, on up to 16 held-out real lines, or else on samples. `line_loss` may rise by 0.5% at
    f16, 1% at bf16, 2% at q8_0 and 20% at four bits. Of a model that also reads images, only the
    text part is written.

    `rolebench` puts `train` and `test` in `rolebench-eng/instruction-generalization/` and
    `rolebench-zh/`. `role-generalization/`, under either language, has `train`, and `unseen` as its
    test files. In each, `general/` holds the samples that count towards CUS, and `role_specific/`
    those for SPE. `generated` is the reply, then the other references. `rolegpt_baseline.jsonl` has
    imported samples' baseline answers, which are judged as `rolegpt`. `instructions-{eng,zh}/` has
    instructions with plain answers and each role's questions, and `profiles-{eng,zh}/` has
    descriptions, works and dialogues.

    That layout leaves out other recipes, other languages and conversations, and writes namesakes as
    `Name (Work)`. Importing it gives back the same ids, splits, references, plain answers,
    baselines, descriptions and dialogues. It has no place for system prompts, catchphrases or
    groups, so those are made again.
    """
    loaded_job = load_job(job, overrides)
    result = export(
        loaded_job,
        format,
        output,
        only=only,
        student=student,
        character=character,
        dtype=dtype,
        quantize=quantize,
    )
    print(result)
