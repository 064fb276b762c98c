"""The journal's segments on S3. `test_journal.py` covers those in a folder."""

import asyncio
import subprocess
import sys

import pytest

from rolecast.engine.store.journal import Journal, read_records
from rolecast.engine.store.storage import segments
from rolecast.schemas import BadInput, StoppedEarly
from rolecast.schemas.requests import Reply
from tests.support.s3_server import free_ports

_WRITER_SCRIPT = """
import asyncio, sys
from rolecast.engine.store.locations import parse_location
from rolecast.engine.store.journal import Journal
from rolecast.schemas.requests import Reply

async def store_replies(journal, task):
    for number in range(1000):
        key = f"{task}-{number}"
        journal.put(key, Reply("text"), model="m", source="s")
        print("paid", key, flush=True)
        await journal.commit()
        print("used", key, flush=True)

async def main(journal):
    await asyncio.gather(*(store_replies(journal, task) for task in range(8)))

asyncio.run(main(Journal(parse_location(sys.argv[1]))))
"""


async def store_reply(journal, key):
    journal.put(key, Reply(f"reply {key}"), model="m", source="s")
    await journal.commit()


def printed_keys(lines, label):
    return {line.removeprefix(label).strip() for line in lines if line.startswith(label)}


async def test_replies_that_arrive_together_are_one_object_before_any_is_used(output):
    journal = Journal(output.journal)
    await asyncio.gather(*(store_reply(journal, str(number)) for number in range(50)))
    await store_reply(journal, "later")
    pieces = {path: path.read_bytes() for path in output.journal.list_files()}
    assert len(pieces) == 2
    assert len(list(read_records(output.journal))) == 51

    await journal.aclose()
    assert len(output.journal.list_files()) == 1

    # As if killed between joining the pieces and removing them.
    for path, content in pieces.items():
        path.write_atomic(content)
    assert len(list(read_records(output.journal))) == 51


def test_a_kill_loses_no_used_reply_and_at_most_one_for_each_request_in_flight(output):
    command = [sys.executable, "-c", _WRITER_SCRIPT, str(output.journal)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
        lines = [writer.stdout.readline() for _ in range(100)]
        writer.kill()
        lines += writer.stdout
    paid = printed_keys(lines, "paid")
    used = printed_keys(lines, "used")
    stored = {record["key"] for record in read_records(output.journal)}
    assert len(used) > 40
    assert used <= stored
    assert len(paid - stored) <= 8


async def test_replies_wait_out_an_outage_and_a_long_one_stops_the_run(s3, output, monkeypatch):
    live_url = s3.env["AWS_ENDPOINT_URL"]
    dead_url = f"http://127.0.0.1:{free_ports(1)[0]}"
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    journal = Journal(output.journal)
    assert journal.get("a") is None

    monkeypatch.setenv("AWS_ENDPOINT_URL", dead_url)
    with pytest.raises(BadInput, match="does not answer"):
        output.journal.exists()
    storing = asyncio.create_task(store_reply(journal, "a"))
    done, _ = await asyncio.wait([storing], timeout=0.5)
    assert not done
    monkeypatch.setenv("AWS_ENDPOINT_URL", live_url)
    await storing

    monkeypatch.setattr(segments, "OUTAGE_SECONDS", 0)
    monkeypatch.setenv("AWS_ENDPOINT_URL", dead_url)
    with pytest.raises(StoppedEarly, match=r"cannot store replies.*does not answer"):
        await store_reply(journal, "b")
    monkeypatch.setenv("AWS_ENDPOINT_URL", live_url)
    await journal.aclose()
    assert [record["key"] for record in read_records(output.journal)] == ["a", "b"]
