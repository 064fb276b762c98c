"""`rolecast review`: the report as a local page that saves decisions. It takes no lock."""

import asyncio

from ..engine.local_server import listening, wait_for_stop_signal
from ..engine.progress import log
from ..engine.reporting.review_server import ReviewServer
from .job_file import JobLike, load_job
from .report import shown_version


def review(job: JobLike, *, port: int = 0, preview: bool = False, unfinished: bool = False) -> None:
    """Serve the page on 127.0.0.1 until Ctrl-C, and print its URL once it answers.

    Port 0 is any free one. `preview` and `unfinished` choose the samples as they do for `report`.
    """
    job = load_job(job)
    output = shown_version(job, preview=preview, unfinished=unfinished)
    log(f"Reading the samples in {output.folder}.")
    server = ReviewServer(job, output)

    async def serve() -> None:
        async with listening(server.app(), port) as url:
            print(url, flush=True)
            log(f"Open it in a browser. Decisions are saved in {job.review}. Ctrl-C stops.")
            await wait_for_stop_signal()

    asyncio.run(serve())
