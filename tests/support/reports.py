"""Outputs to report on, and the data that a report holds."""

import asyncio
import json
import re
from contextlib import contextmanager
from itertools import cycle
from threading import Thread

from rolecast.engine.local_server import listening
from rolecast.engine.reporting.review_server import ReviewServer
from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import to_arrow
from rolecast.jobs import load_job, report
from tests.support.tables import publish_table


def publish_rows(folder, **tables):
    """Publish the rows of each named table in `folder/out`, and return that output."""
    output = Output.at(folder / "out")
    for name, rows in tables.items():
        publish_table(output, name, [to_arrow(name, rows)])
    return output


def chat_messages(*texts, system="You are Ada."):
    """Return a system message, and then the texts as the user's and the character's in turn."""
    roles = cycle(["user", "assistant"])
    turns = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
    return [{"role": "system", "content": system}, *turns]


def report_data(job, **options):
    """Write a job's report, and return the JSON that its page embeds."""
    page = report(job, **options).read_text(encoding="utf-8")
    return json.loads(re.search(r'id="report">(.*?)</script>', page, re.DOTALL)[1])


@contextmanager
def review_server(job):
    """Run the server of `rolecast review` on another thread, and yield its URL."""
    job = load_job(job)
    context = listening(ReviewServer(job, Output.at(job.output)).app(), 0)
    loop = asyncio.new_event_loop()
    thread = Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield asyncio.run_coroutine_threadsafe(context.__aenter__(), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(context.__aexit__(None, None, None), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
