"""An output with lore, chapters, ids and decisions opens, whole, and is not paid for again."""

import re
import shutil
from pathlib import Path

import polars as pl
import pytest

from rolecast.engine.characters.published import read_characters
from rolecast.engine.lore.published import read_published_lore
from rolecast.engine.store.output import Output
from rolecast.jobs import generate, load_job, status
from rolecast.schemas.errors import BadInput
from tests.engine.generation.test_kept_samples import upgrade
from tests.support.fake_provider import FakeProvider
from tests.support.mystery import LADDER, SECRET
from tests.support.reports import report_data

STORED = Path(__file__).parent / "fixtures" / "format-2-lore"
TABLES = ("characters", "lines", "samples", "rejects", "calls")
ODILE = "odile-ca568cb5f8-ch2"
SECRET_PIN = f"out/pins/facts/{ODILE}/1239cd1641a397a5.json"
PINS = ("out/pins/names.json", "out/pins/readers.json", SECRET_PIN)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "job")


@pytest.fixture
def provider():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture
def job(folder, provider):
    return load_job(folder / "job.yaml", [f"teacher.base_url={provider.url}"])


def stored_table(name):
    return pl.read_parquet(STORED / "out" / name)


def raise_format(path):
    path.write_bytes(re.sub(rb'"format": ?1', b'"format":99', path.read_bytes()))


def cut_short(path):
    path.write_bytes(path.read_bytes()[:20])


def test_it_opens_with_its_ids_its_chapters_and_its_lore(job):
    output = Output.at(job.output)
    wenna, odile, _ = read_characters(output)
    assert (wenna.name, wenna.source_id, wenna.tags) == ("Wenna Reed", "npc-7", ("river", "guide"))
    assert wenna.meta == {"home": "Eel Stairs"}
    assert (odile.character_id, odile.as_of) == (ODILE, 2)

    lore = read_published_lore(output)
    knowledge = lore.knowledge_of(odile, ["Saltmere"])
    assert {fact.text for fact in knowledge.own_facts} == {LADDER["text"], SECRET["text"]}
    [secret] = knowledge.secrets
    assert (secret.text, secret.secret_until) == (SECRET["text"], 3)
    assert "my doing" in lore.drafts[ODILE][secret.id].giveaways


def test_status_and_the_report_read_it(job):
    found = status(job)
    assert found.run.state == "finished"
    assert found.run.by_teacher["spare"].replies == 1
    assert found.usd == pytest.approx(stored_table("calls")["usd"].sum())
    assert (found.rows["samples"], found.rows["rejects"]) == (9, 1)

    shown = report_data(job)
    assert shown["rejected_ids"] == stored_table("rejects")["id"].to_list()
    for messages in stored_table("samples")["messages"]:
        assert messages[-1]["content"] in str(shown)


@pytest.mark.slow
def test_it_keeps_every_sample_and_decision_though_the_recipes_have_changed(
    job, folder, provider, tmp_path, monkeypatch
):
    upgrade(monkeypatch, tmp_path / "later")
    generate(job, same_model=True)

    assert provider.received == 0
    for name in TABLES:
        stored = stored_table(name)
        assert pl.read_parquet(folder / "out" / name).select(stored.columns).equals(stored)
    for name in ("review.jsonl", *PINS):
        assert (folder / name).read_bytes() == (STORED / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        *((name, cut_short, "damaged") for name in PINS),
        *((name, raise_format, "newer rolecast; upgrade") for name in (*PINS, "review.jsonl")),
    ],
)
def test_a_damaged_or_newer_file_is_named_before_anything_is_bought(
    job, folder, provider, name, change, message
):
    path = folder / name
    change(path)
    content = path.read_bytes()
    with pytest.raises(BadInput, match=f"{path.name}: .*{message}"):
        generate(job, same_model=True)
    assert provider.received == 0
    assert path.read_bytes() == content


@pytest.mark.parametrize("change", [cut_short, raise_format])
def test_status_does_without_a_damaged_or_newer_progress_file(job, folder, change):
    change(folder / "out/.rolecast/progress.json")
    found = status(job)
    assert found.run is None
    assert found.usd == pytest.approx(stored_table("calls")["usd"].sum())


def test_lore_with_a_changed_letter_is_refused(job, folder):
    [path] = (folder / "out/lines").iterdir()
    path.write_bytes(path.read_bytes().replace(b"my doing", b"my dozng"))
    with pytest.raises(BadInput, match="damaged"):
        read_published_lore(Output.at(job.output))
