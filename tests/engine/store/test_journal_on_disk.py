"""What the journal does against a power cut, a full disk and repeated keys."""

import os
import threading
import time
from itertools import pairwise

import pytest

from rolecast.engine.store.journal import Journal
from rolecast.engine.store.storage.local_path import LocalPath
from rolecast.schemas.requests import Reply, Request

REQUEST = Request([{"role": "system", "content": "Be Bo. " * 500}], {"max_tokens": 9})


@pytest.fixture
def folder(tmp_path):
    return LocalPath(tmp_path) / "bo" / "role_gpt"


def put(journal, key, reply=None):
    journal.put(key, reply or Reply("Aye"), model="m", source="here", request=REQUEST)


@pytest.mark.slow
def test_it_is_synced_each_second_by_another_thread(folder, tmp_path, monkeypatch):
    syncs = []

    def note_sync(descriptor):
        syncs.append((os.fstat(descriptor).st_ino, time.monotonic(), threading.current_thread()))

    monkeypatch.setattr(os, "fsync", note_sync)
    journal = Journal(folder)
    started = time.monotonic()
    for number in range(20):
        put(journal, str(number))
        time.sleep(0.1)
    time.sleep(1)

    (segment,) = folder.iterdir()
    times = [when for inode, when, _ in syncs if inode == segment.stat().st_ino]
    assert times[-1] > started + 1.9
    assert all(later - earlier <= 1 for earlier, later in pairwise([started, *times]))
    folders = {path.stat().st_ino for path in (folder, folder.parent, tmp_path)}
    assert folders <= {inode for inode, _, _ in syncs}
    assert threading.current_thread() not in {thread for _, _, thread in syncs}
    journal.close()


def test_a_success_overrides_an_error_and_no_error_a_success(folder):
    error = Reply("too long", "error", error="too_long")
    for reply, used in [(error, error), (Reply("Aye"), Reply("Aye")), (error, Reply("Aye"))]:
        journal = Journal(folder)
        put(journal, "a", reply)
        journal.close()
        assert journal.get("a") == Journal(folder).get("a") == used


def test_a_turn_is_stored_once_a_segment(folder):
    journal = Journal(folder)
    put(journal, "a")
    put(journal, "b")
    journal.close()
    (segment,) = folder.iterdir()
    assert segment.read_text().count(REQUEST.messages[0]["content"]) == 1


@pytest.mark.parametrize("failing_suffix", [".zst", ".jsonl"])
def test_a_disk_too_full_to_compress_prompts_loses_nothing(folder, monkeypatch, failing_suffix):
    write_atomic = LocalPath.write_atomic

    def write_or_fail(path, content):
        if path.suffix == failing_suffix:
            raise OSError
        write_atomic(path, content)

    monkeypatch.setattr(LocalPath, "write_atomic", write_or_fail)
    journal = Journal(folder)
    for number in range(500):
        put(journal, str(number))
    (segment,) = folder.iterdir()
    content = segment.read_bytes()
    journal.close()
    assert segment.read_bytes() == content
