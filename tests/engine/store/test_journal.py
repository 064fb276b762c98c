import asyncio
import threading

import pytest

from rolecast.engine.store.journal import Journal
from rolecast.engine.store.storage.local_path import LocalPath
from rolecast.schemas import BadInput
from rolecast.schemas.requests import Reply


@pytest.fixture
def folder(tmp_path):
    return LocalPath(tmp_path)


def write_segment(folder, **texts):
    journal = Journal(folder)
    for key, text in texts.items():
        journal.put(key, Reply(text, usd=0.25), model="m", source="here")
    journal.close()


async def start_waiting(journal, key, count):
    tasks = [asyncio.create_task(journal.get_or_claim(key)) for _ in range(count)]
    await asyncio.sleep(0)
    return tasks


def test_a_torn_last_record_costs_only_itself(folder):
    write_segment(folder, a="one\nline", b="two")
    (segment,) = folder.iterdir()
    segment.write_bytes(segment.read_bytes()[:-9])
    write_segment(folder, c="three")
    journal = Journal(folder)
    assert journal.get("a") == Reply("one\nline", usd=0.25)
    assert journal.get("b") is None
    assert journal.get("c").text == "three"


@pytest.mark.parametrize(
    ("intact", "damaged"),
    [
        (b'"text"', b'"texu"'),
        (b'"finish"', b'"finisi"'),
        (b'"length"', b'"lengti"'),
        (b'"usd":0.0', b'"usd":"0"'),
        (b'"key":"a"', b'"key":[1]'),
    ],
)
def test_a_record_with_a_damaged_field_costs_only_itself(folder, intact, damaged):
    journal = Journal(folder)
    journal.put("a", Reply("cut o", "length"), model="m", source="here")
    journal.put("b", Reply("two"), model="m", source="here")
    journal.close()
    (segment,) = folder.iterdir()
    segment.write_bytes(segment.read_bytes().replace(intact, damaged, 1))
    assert Journal(folder).get("a") is None
    assert Journal(folder).get("b") == Reply("two")


async def test_a_partition_is_read_once_and_off_the_event_loop(folder, monkeypatch):
    write_segment(folder, a="one", b="two")
    threads = []
    read_segments = LocalPath.read_segments

    def note_thread(path):
        threads.append(threading.current_thread())
        return read_segments(path)

    monkeypatch.setattr(LocalPath, "read_segments", note_thread)
    journal = Journal(folder)
    replies = await asyncio.gather(journal.get_or_claim("a"), journal.get_or_claim("b"))
    assert [reply.text for reply in replies] == ["one", "two"]
    (thread,) = threads
    assert thread is not threading.current_thread()


def test_the_oldest_segment_wins(folder):
    write_segment(folder, a="first")
    write_segment(folder, a="second")
    assert Journal(folder).get("a").text == "first"


def test_a_newer_format_is_refused_rather_than_bought_again(folder):
    (folder / "1.jsonl").write_text('{"rolecast_journal": 3}\n')
    with pytest.raises(BadInput, match="newer rolecast"):
        Journal(folder).get("a")


async def test_those_who_ask_for_a_claimed_key_wait_for_its_reply(folder):
    journal = Journal(folder)
    assert await journal.get_or_claim("a") is None
    waiting = await start_waiting(journal, "a", 3)
    assert await journal.get_or_claim("another key") is None

    journal.put("a", Reply("bought once"), model="m", source="here")
    await asyncio.sleep(0)
    # Until the claim is released, the reply may not be committed.
    assert not any(task.done() for task in waiting)

    journal.release("a")
    assert await asyncio.gather(*waiting) == [Reply("bought once")] * 3
    await journal.aclose()


async def test_after_a_failed_purchase_exactly_one_waiter_gets_the_claim(folder):
    journal = Journal(folder)
    await journal.get_or_claim("a")
    first, second = await start_waiting(journal, "a", 2)

    journal.release("a")
    assert await first is None
    assert not second.done()

    journal.release("a")
    assert await second is None
