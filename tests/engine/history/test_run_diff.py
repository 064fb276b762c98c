"""What `diff` says of two runs, and which two it takes."""

import json
import shutil
from dataclasses import replace

import polars as pl
import pytest
from typer.testing import CliRunner

from rolecast.engine.history import recorder
from rolecast.engine.history.recorder import RunRecorder, record_published_tables
from rolecast.engine.history.run_record import published_record, read_run_record, run_records
from rolecast.engine.shard_stats import ShardStats
from rolecast.engine.store.lock import lock_output
from rolecast.engine.store.output import Output
from rolecast.engine.store.publication import open_publication
from rolecast.engine.store.storage.local_path import LocalPath
from rolecast.engine.store.tables import to_arrow
from rolecast.jobs import diff, generate
from rolecast.jobs.cli import app
from rolecast.schemas import BadInput, Character, StoppedEarly
from tests.support.generation import PLAY, ScriptedJob, write_job
from tests.support.judging import sample


def recipes(samples=6):
    return {"role_gpt": {"samples": samples}}


@pytest.fixture
def job(tmp_path):
    job = ScriptedJob(tmp_path)
    job.generate(recipes=recipes())
    return job


def diff_of(job, *names):
    return diff(job.folder / "job.yaml", *names)


def totals(result):
    return result.added, result.removed, result.changed, result.unchanged


def publish_run(folder, samples, rejects=(), **keys):
    """Publish these rows as a run of their own."""
    job = ScriptedJob(folder).load(**keys)
    output = Output.for_new_run(job.output)
    names = sorted({row.character for row in samples})
    cast = [Character(name.lower(), name, "Harbour", "en") for name in names]
    tables = {"characters": cast, "lines": [], "rejects": rejects, "samples": samples}
    with open_publication(output) as publication:
        for name, rows in tables.items():
            publication.add_table(name, [to_arrow(name, rows)])
        RunRecorder("generate", job, output).add_generation(publication, ShardStats())
    return folder / "job.yaml"


def with_turn(row, index, text, **fields):
    messages = [dict(message) for message in row.messages]
    messages[index]["content"] = text
    return replace(row, messages=messages, **fields)


def test_a_higher_target_shows_as_added_samples_whose_ids_join_the_table(job):
    earlier = set(job.table("samples")["id"])
    job.generate(recipes=recipes(8))
    result = diff_of(job)
    assert totals(result) == (6, 0, 0, 18)
    assert set(result.samples["id"]) == set(job.table("samples")["id"]) - earlier
    assert "recipes.role_gpt.samples changed from 6 to 8" in str(result)
    assert [(row.character, row.recipe, row.added) for row in result.by_character] == [
        (name, "role_gpt", 2) for name in ("Brine", "Plume", "Tex")
    ]


def test_another_answer_split_and_system_prompt_are_told_apart(tmp_path):
    rows = [sample("Ada", number) for number in range(5)]
    publish_run(tmp_path, rows)
    edited = [
        with_turn(rows[0], 2, "another answer", id="answered"),
        replace(rows[1], split="train"),
        with_turn(rows[2], 0, "You are someone else."),
        with_turn(rows[3], 1, "Another question in the same slot?", id="asked"),
        rows[4],
    ]
    result = diff(publish_run(tmp_path, edited))
    columns = ["change", "id", "previous_id", "answer", "split", "system_prompt"]
    assert set(result.samples.select(columns).rows()) == {
        ("changed", "answered", rows[0].id, True, False, False),
        ("changed", rows[1].id, rows[1].id, False, True, False),
        ("changed", rows[2].id, rows[2].id, False, False, True),
        ("added", "asked", None, None, None, None),
        ("removed", None, rows[3].id, None, None, None),
    }
    assert "changed in: answer 1, split 1, system prompt 1" in str(result)


def test_samples_that_open_with_one_question_are_matched_one_to_one(tmp_path):
    rows = [with_turn(sample("Ada", number), 1, "Hello") for number in range(4)]
    publish_run(tmp_path, rows)
    later = [rows[3], replace(rows[2], id="same slot"), replace(rows[0], id="moved", slot="9")]
    result = diff(publish_run(tmp_path, later))
    assert totals(result) == (0, 1, 2, 1)
    assert result.samples.filter(id="same slot")["previous_id"].item() == rows[2].id


def test_a_removed_sample_has_the_reason_of_its_own_rejection(tmp_path):
    rows = [sample("Ada", number) for number in range(4)]
    earlier_try = replace(rows[3], id="earlier try", reason="refusal")
    publish_run(tmp_path, rows, [earlier_try])
    rejects = [
        replace(rows[1], reason="blocklist"),
        replace(rows[2], id="unanswered", reason="duplicate"),
        earlier_try,
    ]
    result = diff(publish_run(tmp_path, rows[:1], rejects))
    assert result.removed == 3
    assert result.rejected == {"blocklist": 1, "duplicate": 1}


def test_an_excluded_sample_is_removed_as_a_reject(job):
    excluded = job.table("samples")["id"][0]
    job.generate(recipes=recipes(), exclude=[excluded])
    result = diff_of(job)
    assert result.samples.filter(change="removed")["previous_id"].to_list() == [excluded]
    assert "now rejects: excluded 1" in str(result)


def test_edits_to_sources_profiles_and_files_and_a_new_version_are_causes(job, monkeypatch):
    instructions = job.folder / "asks.list"
    keys = {"recipes": {"role_gpt": {"samples": 1, "instructions": "asks.list"}}}
    instructions.write_text("Name a colour.\n")
    job.generate(**keys)
    instructions.write_text("Describe the sea.\n")
    speech = job.table("lines").filter(speaker="Tex")["text"].to_list()
    edited = next(text for text in speech if PLAY.count(text) == 1)
    (job.folder / "play.txt").write_text(PLAY.replace(edited, "I say something else."))
    monkeypatch.setattr(recorder, "ROLECAST_VERSION", "9.0")
    job.generate(**keys, cast={"characters": {"Tex": {"description": "You are a cook."}}})
    text = str(diff_of(job))
    assert "play.txt gained 1 line and lost 1 line" in text
    assert "asks.list was edited" in text
    assert "Tex's profile changed: description" in text
    assert 'cast.characters.Tex.description was set to "You are a cook."' in text
    assert "to 9.0" in text


def test_a_list_or_a_long_text_shows_where_it_differs_and_judging_keys_are_no_cause(tmp_path):
    def keys(words, ending, questions):
        description = "You are a sailor. " * 20 + ending
        return {
            "filters": {"blocklist": words},
            "cast": {"characters": {"Ada": {"description": description}}},
            "judge": {"questions": questions},
        }

    publish_run(tmp_path, [sample("Ada", 0)], **keys(["a", "b"], "Be kind.", 5))
    result = diff(publish_run(tmp_path, [sample("Ada", 1)], **keys(["b", "c"], "Be rude.", 6)))
    description, blocklist = sorted(map(str, result.causes.keys))
    assert blocklist == 'filters.blocklist gained ["c"] and lost ["a"]'
    assert "kind" in description and "rude" in description and len(description) < 120


def test_thousands_of_characters_fit_on_a_screen_and_the_rows_add_up(tmp_path):
    ada = sample("Ada", 0)
    publish_run(tmp_path, [ada])
    crowd = [replace(ada, id=f"{n}", character=f"C{n}", character_id=f"c{n}") for n in range(3000)]
    result = diff(publish_run(tmp_path, [ada, *crowd]))
    lines = str(result).splitlines()
    assert len(lines) < 40
    assert ["2,985", "others", "role_gpt", "2,985", "0", "0"] in [line.split() for line in lines]
    assert len(result.by_character) == 3000


@pytest.mark.slow
def test_idle_runs_previews_judgings_and_unfinished_work_do_not_hide_the_last_change(job):
    job.generate(recipes=recipes(8))
    expected = [record.id for record in run_records(job.output)]
    job.generate(recipes=recipes(8))
    loaded = job.load(recipes=recipes(8))
    generate(loaded, preview=1, executor_factory=job.executor)
    RunRecorder("judge", loaded, Output.for_new_run(loaded.output)).write_started()
    idle = RunRecorder("generate", loaded, Output.for_new_run(loaded.output))
    idle.write_unchanged(ShardStats(), published_record(job.output))
    with pytest.raises(StoppedEarly):
        job.generate(stopped=StoppedEarly("no credit"), teacher={"model": "other"})

    result = diff_of(job)
    assert [result.before.id, result.after.id] == expected
    assert result.added == 6
    preview, judging, unchanged = (record.id for record in run_records(job.output)[3:6])
    assert "the first run was a preview" in str(diff_of(job, preview))
    assert diff_of(job, expected[0], unchanged).added == 6
    with pytest.raises(BadInput, match="a run of `judge`"):
        diff_of(job, judging)


@pytest.mark.slow
def test_runs_are_named_by_a_prefix_and_a_wrong_name_lists_them(job):
    job.generate(recipes=recipes(7))
    job.generate(recipes=recipes(9))
    first, second, third = (record.id for record in run_records(job.output))
    assert diff_of(job, first[:-3]).added == 9
    assert diff_of(job, first, second).added == 3
    assert diff_of(job, third, second).removed == 6
    for names in (["yesterday"], ["2"], [first, first[:-1]]):
        with pytest.raises(BadInput, match=rf"{second}  \d{{4}}-.* UTC  21 samples"):
            diff_of(job, *names)


def test_with_one_run_nothing_has_changed_and_with_none_the_remedy_is_named(job, tmp_path):
    assert "Nothing has changed" in str(diff_of(job))
    assert json.loads(diff_of(job).json())["samples"] == []
    with pytest.raises(BadInput, match="rolecast generate"):
        diff(write_job(tmp_path / "new"))
    assert not (tmp_path / "new" / "out").exists()


def test_the_command_works_on_a_moved_and_locked_output_with_no_tables(job, tmp_path_factory):
    moved = ScriptedJob(tmp_path_factory.mktemp("moved"))
    shutil.copytree(job.folder, moved.folder, dirs_exist_ok=True)
    moved.generate(recipes=recipes(7))
    for table in ("samples", "rejects", "characters", "lines"):
        shutil.rmtree(moved.output.table(table))
    with lock_output(moved.output):
        printed = CliRunner().invoke(app, ["diff", str(moved.folder / "job.yaml"), "--json"])
    result = json.loads(printed.stdout)
    assert result["causes"]["keys"] == [
        {"key": "recipes.role_gpt.samples", "before": 6, "after": 7}
    ]
    assert result["causes"]["sources"] == []
    assert pl.DataFrame(result["samples"])["change"].to_list() == ["added"] * 3


def test_tables_from_before_any_record_can_be_compared_with_the_next_run(job):
    shutil.rmtree(job.output.root / "runs")
    record = record_published_tables(job.output)
    assert record_published_tables(job.output) == record
    assert (record.job, record.cost, record.started, record.version) == (None,) * 4
    job.generate(recipes=recipes(7))
    result = diff_of(job)
    assert totals(result) == (3, 0, 0, 18)
    assert "the first run's job and version were not recorded" in str(result)


def test_a_damaged_record_or_snapshot_is_named_and_the_users_files_are_ignored(job, capsys):
    job.generate(recipes=recipes(7))
    job.generate(recipes=recipes(8))
    first, second, _ = sorted((job.output.root / "runs").iterdir())
    (job.output.root / "runs" / "mine" / "run.json").write_atomic(b"mine")
    (second / "run.json").write_text("{")
    assert diff_of(job).before.id == first.name
    [warning] = [line for line in capsys.readouterr().err.splitlines() if "run.json" in line]
    assert second.name in warning
    (first / "samples.parquet").write_bytes(b"PAR1")
    with pytest.raises(BadInput, match=r"samples\.parquet: this file is missing or damaged"):
        diff_of(job)


@pytest.mark.s3
def test_runs_in_a_bucket_are_recorded_and_compared(s3, tmp_path):
    job = ScriptedJob(tmp_path)
    url = s3.url()
    for samples in (2, 3):
        loaded = job.load(output=url, recipes=recipes(samples))
        generate(loaded, executor_factory=job.executor)
    result = diff_of(job)
    assert totals(result) == (3, 0, 0, 6)
    assert published_record(job.output) == result.after
    (job.output.root / "runs" / result.before.id / "lines.parquet").unlink()
    with pytest.raises(BadInput, match="missing or damaged"):
        diff_of(job)
    assert read_run_record(job.output, "no such run") is None


def test_a_run_that_was_killed_after_its_commit_is_compared(tmp_path, monkeypatch):
    publish_run(tmp_path, [sample("Ada", 0)])

    def die(*args, **keys):
        raise SystemExit

    monkeypatch.setattr(LocalPath, "swap_in", die)
    with pytest.raises(SystemExit):
        publish_run(tmp_path, [sample("Ada", 0), sample("Ada", 1)])
    assert totals(diff(tmp_path / "job.yaml")) == (1, 0, 0, 1)
