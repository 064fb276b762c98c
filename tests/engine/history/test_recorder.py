"""What a run's record and snapshot hold, and what they must not."""

from importlib.metadata import version

import polars as pl
import pytest
import yaml

import rolecast
from rolecast.engine.history.recorder import ROLECAST_VERSION, RunRecorder
from rolecast.engine.history.run_record import published_record, run_records
from rolecast.engine.history.snapshot import Snapshot
from rolecast.engine.shard_stats import ShardStats
from rolecast.engine.store.output import Output
from rolecast.engine.store.publication import open_publication
from rolecast.engine.store.tables import to_arrow
from rolecast.jobs import load_job
from rolecast.schemas import StoppedEarly
from tests.support.generation import ScriptedJob, write_job
from tests.support.judging import ScriptedJudging, held_out, publish, sample

RECIPES = {"role_gpt": {"samples": 4}}
JOB_WITH_SECRETS = """\
# api_key: SECRET1, or sk-proj-SECRET2abcdefghijklmnopqrstuvwxyz
output: out
sources: [play.txt]
teacher:
  kind: served
  model: fake  # The large one.
  sampling: {max_tokens: 99}
  extra_body: {api_key: SECRET3, auth: {Authorization: "Bearer SECRET4"}}
  server:
    preset: vllm
    args: [--api-key, SECRET5, --hf-token=SECRET6, --max-num-batched-tokens, "512"]
    env:
      ANY_NAME: SECRET7
recipes:
  mine:
    use: mine.py:mine
    database: postgres://me:SECRET8@host/db
    password: |
      SECRET9
filters: {blocklist: [12 Elm Street, secret, key]}
cast: {characters: {Key: {description: "Your secret: the key is lost."}}}
"""


def start_run(job, command="generate", **flags):
    output = Output.for_new_run(job.output)
    return output, RunRecorder(command, job, output, **flags)


def test_a_generation_records_its_job_counts_and_cost(tmp_path):
    job = ScriptedJob(tmp_path)
    result = job.generate(recipes=RECIPES)
    [record] = run_records(job.output)
    assert record == published_record(job.output)
    assert (record.command, record.finished, record.published) == ("generate", True, "main")
    assert record.counts["samples"] == result.kept == 12
    assert record.cost.requests == result.requests == len(job.requests)
    assert record.job.text == (tmp_path / "job.yaml").read_text()
    assert record.job.keys["sources"] == [{"path": "*.txt"}]
    assert str(tmp_path).encode() not in record.to_json()


def test_the_recorded_version_is_the_packages(pytestconfig):
    assert ROLECAST_VERSION == rolecast.__version__ == version("rolecast")


def test_a_stopped_run_records_why_and_where_its_tables_went(tmp_path):
    job = ScriptedJob(tmp_path)
    job.generate(recipes=RECIPES)
    stop = StoppedEarly("5 of 5 replies were unusable, such as:\n  refusal: 'I live at 12 Elm'")
    one_redrafted = {"characters": {"Tex": {"description": "You are a cook."}}}
    for keys in ({"cast": one_redrafted}, {"teacher": {"model": "other"}}):
        with pytest.raises(StoppedEarly):
            job.generate(stopped=stop, recipes=RECIPES, **keys)
    finished, *stopped = run_records(job.output)
    assert [record.published for record in stopped] == ["unfinished", None]
    assert {(record.finished, record.stopped) for record in stopped} == {
        (False, "5 of 5 replies were unusable")
    }
    assert published_record(job.output) == finished


def test_a_judging_is_recorded_from_its_start_and_names_the_run_of_its_samples(tmp_path):
    job = ScriptedJob(tmp_path)
    job.generate(recipes=RECIPES)
    output, recorder = start_run(job.load(), "judge")
    recorder.write_started()
    assert run_records(output)[-1].finished is False
    with open_publication(output) as publication:
        publication.add_table("scores", [])
        recorder.add_judging(publication, ShardStats(bought=3, usd=0.5))
    generation, judging = run_records(output)
    assert (judging.finished, judging.cost.usd, judging.counts) == (True, 0.5, {"scores": 0})
    assert judging.samples_run == generation.id


def test_the_record_has_the_job_as_it_was_run_and_the_content_key(tmp_path):
    path = write_job(tmp_path)
    text = path.read_text()
    output, recorder = start_run(load_job(path, ["seed=7"]), redraft=True, preview=None)
    path.write_text("edited during the run")
    with open_publication(output) as publication:
        for name in ("characters", "lines", "rejects", "samples"):
            publication.add_table(name, [])
        recorder.add_generation(publication, ShardStats(), content_key="abc")
    record = published_record(output)
    assert (record.job.text, record.job.keys["seed"]) == (text, 7)
    assert (record.flags, record.content_key) == ({"redraft": True}, "abc")


def test_secrets_are_hidden_and_the_users_own_text_stays(tmp_path):
    path = tmp_path / "job.yaml"
    path.write_text(JOB_WITH_SECRETS)
    output, recorder = start_run(load_job(path, ["teacher.server.env={OTHER: SECRET0}"]))
    recorder.write_started()
    [record] = run_records(output)
    assert b"SECRET" not in record.to_json()
    assert "# The large one." in record.job.text
    original = yaml.safe_load(JOB_WITH_SECRETS)
    for keys in (yaml.safe_load(record.job.text), record.job.keys):
        assert (keys["filters"], keys["cast"]) == (original["filters"], original["cast"])
        assert keys["teacher"]["sampling"] == {"max_tokens": 99}
        assert keys["teacher"]["server"]["args"][-1] == "512"


def test_a_snapshot_holds_no_text_of_samples_profiles_or_sources(tmp_path):
    job = ScriptedJob(tmp_path)
    job.generate(recipes=RECIPES)
    [folder] = (job.output.root / "runs").iterdir()
    frames = [pl.read_parquet(path) for path in folder.glob("*.parquet")]
    assert len(frames) == 4
    texts = {name for frame in frames for name in frame.select(~pl.selectors.integer()).columns}
    assert texts == {
        *("id", "character_id", "recipe", "split", "reason"),
        *("name", "work", "language", "file"),
    }


def test_a_snapshots_hashes_never_change_since_later_releases_compare_with_them():
    rows = {"samples": [sample("Ada", 0)]}
    snapshot = Snapshot.of(lambda name: pl.LazyFrame(to_arrow(name, rows.get(name, []))))
    hashes = snapshot.samples.select("slot", "question", "system_prompt").row(0)
    assert hashes == (1632958893, 15165714505305688340, 3173584662)
    assert snapshot.digest() == "a8a342850313176b"


def test_each_judging_leaves_a_record_and_a_repeat_publishes_nothing(tmp_path):
    output = publish(tmp_path, held_out(2))
    judging = ScriptedJudging(tmp_path)
    for _ in range(2):
        judging.judge(lambda *_: "indeed the tide turns")
    first, repeat = run_records(output)
    assert (first.command, first.finished, first.published) == ("judge", True, "main")
    assert first.cost.requests > 0
    assert (repeat.finished, repeat.published, repeat.cost.requests) == (True, None, 0)
