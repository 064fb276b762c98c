"""The server of `rolecast review`, without a browser."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from rolecast.engine.review.decisions import read_decisions
from rolecast.jobs import load_job
from tests.support.generation import write_job
from tests.support.judging import held_out, publish
from tests.support.reports import chat_messages, report_data, review_server


def post(url, path, body, **headers):
    request = Request(f"{url}/{path}", json.dumps(body).encode(), headers)
    with build_opener(ProxyHandler({})).open(request) as response:
        return json.load(response)


@pytest.fixture
def job(tmp_path):
    publish(tmp_path, held_out(50))
    return load_job(write_job(tmp_path))


def test_other_sites_and_bad_decisions_are_refused(job):
    approval = [{"id": "a", "action": "approve"}]
    with review_server(job) as url:
        for body, headers, status in [
            (approval, {"Origin": "http://example.test"}, 403),
            (approval, {"Host": "example.test"}, 403),
            ([*approval, {"id": "b", "action": "edit", "messages": []}], {}, 400),
        ]:
            with pytest.raises(HTTPError) as refused:
                post(url, "decide", body, **headers)
            assert refused.value.code == status
    assert not read_decisions(job).by_id


def test_a_cut_off_line_and_another_server_lose_nothing(job):
    sample_id = held_out(1)[0].id
    edit = {"id": sample_id, "action": "edit", "messages": chat_messages("Well?", "Barnacles!")}
    (job.folder / "review.jsonl").write_text('{"id": "cut", "act')
    with review_server(job) as first, review_server(job) as second:
        post(first, "decide", [edit])
        post(second, "decide", [{"id": sample_id, "action": "approve"}])
        page = post(second, "search", {"q": "barnacles"})
        assert post(first, "search", {"q": "the tide"})["found"]["samples"] == 199
    assert [(row["id"], row["decision"]) for row in page["rows"]] == [(sample_id, "edit")]
    assert page["faults"] == [f"{job.review}:1: this line is ignored: it is not valid JSON."]


def test_a_row_shows_the_lore_behind_it_and_a_secret_only_on_this_machine(tmp_path):
    def notes(rows, label):
        return {text for row in rows for key, text in row.get("origin", ()) if key == label}

    stored = Path(__file__).parents[1] / "fixtures" / "format-2-lore"
    job_file = shutil.copytree(stored, tmp_path / "job") / "job.yaml"
    with review_server(job_file) as url:
        live = post(url, "search", {})["rows"]
    offline = report_data(job_file)["rows"]
    assert notes(live, "secret") == {"The bell lies in the millpond, and Odile sank it."}
    assert not notes(offline, "secret")
    assert notes(live, "lore") == notes(offline, "lore") != set()


@pytest.mark.slow
def test_a_kill_during_200_decisions_loses_none_that_was_saved(job):
    command = [sys.executable, "-c", "from rolecast.jobs.cli import main; main()", "review"]
    saved = []

    def approve(row):
        with suppress(OSError, HTTPException):
            post(url, "decide", [{"id": row.id, "action": "approve"}])
            saved.append(row.id)
            if len(saved) >= 150:
                server.kill()

    with subprocess.Popen([*command, job.file], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            with ThreadPoolExecutor(4) as tabs:
                list(tabs.map(approve, held_out(50)))
        finally:
            server.kill()
    assert 150 <= len(saved) < 200
    assert read_decisions(job).by_id.keys() >= set(saved)
