"""`rolecast serve`: a student's characters behind an OpenAI-compatible endpoint."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager

from ..engine.inference.chat import MAX_MODELS, ChatService
from ..engine.inference.endpoint import Endpoint
from ..engine.inference.student_cast import StudentCast
from ..engine.local_server import LOOPBACK, Access, KeyNeeded, listening, wait_for_stop_signal
from ..engine.progress import log
from ..schemas.errors import BadInput
from .chat import open_student_cast
from .job_file import JobLike, load_job

PORT = 8642
KEY_VARIABLE = "ROLECAST_SERVE_KEY"
CACHE_TOKENS = 16_384

_MIN_CACHE_TOKENS = 512
_NAMES_SHOWN = 10


def serve(
    job: JobLike,
    student: str | None = None,
    *,
    port: int = PORT,
    host: str = LOOPBACK,
    origins: Sequence[str] = (),
    dtype: str = "auto",
    thoughts: bool = False,
    cache_tokens: int = CACHE_TOKENS,
    max_models: int = MAX_MODELS,
) -> None:
    """Print the endpoint's URL once it is ready, and answer until a stop signal.

    The arguments are the command's flags. `origins` are the sites whose pages may call it.
    """
    key = os.getenv(KEY_VARIABLE, "").strip()
    try:
        access = Access(host, key, origins)
    except KeyNeeded as error:
        raise BadInput(f"{error}; set one in {KEY_VARIABLE}") from None
    if cache_tokens < _MIN_CACHE_TOKENS or max_models < 1:
        raise BadInput(f"give --cache-tokens at least {_MIN_CACHE_TOKENS}, and --max-models 1")
    job = load_job(job)
    cast = open_student_cast(job, student, dtype)
    service = ChatService(job.judge.sampling, cache_tokens, max_models, shows_thoughts=thoughts)

    async def serve_until_stopped() -> None:
        async with serving(cast, service, port, access) as url:
            print(url, flush=True)
            log(f"Serving {cast.candidate} as {_some_names(cast)}. Ctrl-C stops it.")
            await wait_for_stop_signal()

    asyncio.run(serve_until_stopped())


@asynccontextmanager
async def serving(
    cast: StudentCast, service: ChatService, port: int, access: Access
) -> AsyncIterator[str]:
    """Run the endpoint during the block. It yields the base URL once the first model is loaded."""
    app = Endpoint(cast, service, access.origins).app()
    async with aclosing(service), listening(app, port, access, cancel_on_hang_up=True) as url:
        await service.load(cast.persona(cast.played.members[0]))
        yield f"{url}/v1"


def _some_names(cast: StudentCast) -> str:
    members = cast.played.members
    names = ", ".join(cast.played.unique_name(member) for member in members[:_NAMES_SHOWN])
    others = len(members) - _NAMES_SHOWN
    return f"{names} and {others:,} more" if others > 0 else names
