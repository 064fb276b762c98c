"""The arguments and help of `rolecast serve`."""

from typing import Annotated

import typer

from ...engine.inference.chat import MAX_MODELS
from ...engine.local_server import LOOPBACK
from ..job_file import load_job
from ..serve import CACHE_TOKENS, KEY_VARIABLE, PORT, serve
from .chat import AnsweringStudent, Precision, ShowThoughts
from .options import JobFile, Overrides


def serve_command(
    job: JobFile,
    student: AnsweringStudent = None,
    port: Annotated[int, typer.Option(help="The port, or 0 for any free one.")] = PORT,
    host: Annotated[
        str,
        typer.Option(
            help=f"The address to listen on. Any but loopback needs a key in {KEY_VARIABLE}."
        ),
    ] = LOOPBACK,
    origins: Annotated[
        list[str],
        typer.Option(
            "--allow-origin",
            metavar="URL",
            help="A site whose pages may call the endpoint, such as http://localhost:5173. May be "
            "repeated.",
        ),
    ] = [],
    dtype: Precision = "auto",
    thoughts: ShowThoughts = False,
    cache_tokens: Annotated[
        int,
        typer.Option(
            help="The tokens of all chats that a model keeps computed. Their memory is taken at "
            "its first request. Chats that do not fit wait their turn."
        ),
    ] = CACHE_TOKENS,
    max_models: Annotated[
        int,
        typer.Option(
            help="The most models in memory. The base is one, and so is each character of a "
            "per_character student."
        ),
    ] = MAX_MODELS,
    overrides: Overrides = [],
) -> None:
    """Serve a student's characters at an OpenAI-compatible endpoint, and print its URL.

    Each character is a model of their name, and NAME-base is the base model in their part. A
    request may set `max_tokens` or `max_completion_tokens`, `temperature`, `top_p`, `top_k`,
    `min_p`, `repetition_penalty`, `presence_penalty`, `frequency_penalty`, `dry_multiplier`,
    `seed`, `stop`, `response_format` and `stream_options`. The defaults are those of judging.
    Other keys are ignored, but `n` above 1, pictures and tools' results are refused.

    The context is 8,192 tokens, or the model's own if less. Past it the oldest turns are dropped,
    and a last turn that does not fit gets status 400. A request over 1 MiB gets 413, and one beyond
    64 that are running or waiting gets 429. A client that hangs up frees its place. Past
    `--cache-tokens`, idle chats are computed again. Past `--max-models`, the least recently used
    model is unloaded.
    """
    serve(
        load_job(job, overrides),
        student,
        port=port,
        host=host,
        origins=origins,
        dtype=dtype,
        thoughts=thoughts,
        cache_tokens=cache_tokens,
        max_models=max_models,
    )
