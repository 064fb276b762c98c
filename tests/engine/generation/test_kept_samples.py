"""A finished sample stays through an upgrade or a growing source, until the user edits it out."""

import shutil

import polars as pl
import pytest
import yaml

from rolecast.engine import templates
from rolecast.engine.generation import inputs, recipe_shard
from rolecast.engine.generation.changes import SampleChanges
from rolecast.engine.inference.chat import CHAT_SAMPLING
from rolecast.engine.judging.answer_sampling import GREEDY, pinned_local_sampling
from rolecast.engine.recipes import role_gpt
from rolecast.engine.store.output import Output
from rolecast.jobs import generate, init, load_job
from rolecast.schemas import BadInput, StoppedEarly
from tests.support.fake_provider import FakeProvider
from tests.support.generation import PLAY, ScriptedJob, read_table, write_job

PRICE = {"input": 1, "output": 4}
EVERY_RECIPE = {
    "role_gpt": {"samples": 4},
    "context_instruct": {"samples": 6, "segment_words": 100},
    "plot_questions": {"samples": 3},
    "experiences": {"samples": 2, "rounds": 2},
    "protective": {"samples": 2, "rounds": 2},
    "personality": {"samples": 3, "turns": 2},
    "script": {"samples": 3},
}


@pytest.fixture
def job(tmp_path):
    return ScriptedJob(tmp_path)


def general(samples):
    return {"recipes": {"role_gpt": {"samples": samples, "references": 1}}}


def ids(job):
    return set(job.table("samples")["id"])


def calls_of(samples):
    return set(samples["call_ids"].explode())


def scenes(first, last):
    return "".join(
        f"WREN. The tide has left {n} crabs on the sand, and boat {n * 7} is late.\n\n"
        f"MOSS. Then put {n} pots on the fire, and keep lantern {n * 3} lit till dawn.\n\n"
        for n in range(first, last)
    )


def upgrade(monkeypatch, folder):
    """Stand in for a later release, which rewords every recipe's templates and raises a cap."""
    paths = []
    for path in templates._built_in_paths():
        if templates._is_of_recipe(path):
            reworded = folder / "recipes" / "prompts" / path.name
            reworded.parent.mkdir(parents=True, exist_ok=True)
            # A template that is made of turns drops the text outside them.
            text = path.read_text().replace("{% endcall", " Newer wording.{% endcall")
            reworded.write_text(f"Newer wording. {text}")
            path = reworded
        paths.append(path)
    monkeypatch.setattr(templates, "_built_in_paths", lambda: paths)
    monkeypatch.setattr(role_gpt, "ANSWER_TOKENS", role_gpt.ANSWER_TOKENS + 1)
    monkeypatch.setattr(inputs, "code_digest", lambda: "a later release")


@pytest.mark.slow
def test_new_templates_and_defaults_buy_nothing(job, monkeypatch, tmp_path):
    job.generate(recipes=EVERY_RECIPE)
    before = job.table("samples")
    upgrade(monkeypatch, tmp_path / "later")
    assert job.generate(recipes=EVERY_RECIPE).requests == 0
    assert job.table("samples").equals(before)


def test_a_higher_target_after_an_upgrade_buys_the_difference_with_the_new_template(
    job, monkeypatch, tmp_path
):
    job.generate(**general(4))
    before = ids(job)
    upgrade(monkeypatch, tmp_path / "later")
    assert job.generate(**general(6)).requests == 2 * 3
    assert job.asked("Newer wording") == job.requests
    assert before < ids(job)


def test_a_higher_target_after_an_upgrade_asks_for_no_used_up_batch_again(
    job, monkeypatch, tmp_path
):
    def keys(samples):
        return {"recipes": {"context_instruct": {"samples": samples, "segment_words": 60}}}

    job.generate(**keys(30))
    before = ids(job)
    upgrade(monkeypatch, tmp_path / "later")
    # For each character: their last batch, which may have had more to give, and one more.
    assert job.generate(**keys(31)).requests <= 2 * 3
    assert before < ids(job)


def test_a_stricter_filter_screens_the_references_too(job):
    keys = {"recipes": {"role_gpt": {"samples": 4}}, "splits": {"test": 0.5}}
    job.generate(**keys)
    reference = job.table("samples").filter(split="test")["references"][0][2]
    phrase = " ".join(reference.split()[:2])
    assert job.generate(**keys, filters={"blocklist": [phrase]}).requests == 1
    assert phrase not in str(job.table("samples").to_dicts())


def test_a_sample_that_was_cut_off_among_its_references_gets_the_rest(job):
    def stop_at_the_third(request):
        if request.attempt == 2:
            raise StoppedEarly("the money has run out")

    keys = {"recipes": {"role_gpt": {"samples": 1}}, "splits": {"unseen": ["Brine"]}}
    job.respond = stop_at_the_third
    with pytest.raises(StoppedEarly):
        job.generate(**keys)
    job.respond = None
    job.generate(**keys)
    held_out = job.table("samples").filter(pl.col("split") != "train")
    assert set(held_out["references"].list.len()) == {5}


def test_a_corrected_speaker_takes_the_line_out_of_the_script_samples(job, tmp_path):
    source = tmp_path / "tide.txt"
    source.write_text("Low Tide\n\n" + scenes(0, 30))
    keys = {"recipes": {"script": {"samples": 100}}}
    job.generate(**keys)
    source.write_text(source.read_text().replace("MOSS. Then put 7 ", "WREN. Then put 7 "))
    job.generate(**keys)
    of_moss = job.table("samples").filter(pl.col("character").str.to_lowercase() == "moss")
    replies = of_moss["messages"].list.last().struct.field("content")
    assert len(replies) > 0
    assert not replies.str.contains("put 7 ").any()


def test_an_output_keeps_the_default_targets_that_it_was_made_with(job, tmp_path):
    job.generate(recipes={"script": {"samples": 1}})
    mix = tmp_path / "out/pins/recipes.json"
    mix.write_text('{"format": 1, "default_recipes": ["role_gpt"], "samples": {"role_gpt": 2}}')
    assert job.generate(recipes=None).by_recipe == {"role_gpt": 6}


@pytest.mark.parametrize(
    "edit",
    [
        {"teacher": {"model": "another"}},
        {"teacher": {"model": "fake", "sampling": {"temperature": 0.1}}},
        {"recipes": {"role_gpt": {"samples": 4, "references": 1, "examples": 1}}},
    ],
)
@pytest.mark.slow
def test_the_users_edit_replaces_samples_and_undoing_it_brings_them_back(job, tmp_path, edit):
    job.generate(**general(4))
    before = job.table("samples")
    job.load(**general(4) | edit)
    assert job.plan().samples == SampleChanges(replace=12)
    assert job.generate(**general(4) | edit).requests >= 12
    assert calls_of(job.table("samples")).isdisjoint(calls_of(before))
    shutil.rmtree(tmp_path / "out/journal")
    assert job.generate(**general(4)).requests == 0
    assert job.table("samples").equals(before)


def test_the_plan_says_what_is_kept_added_and_removed_and_changes_no_kept_file(job, tmp_path):
    job.generate(**general(4))
    files = {path: path.read_bytes() for path in tmp_path.glob("out/kept/*/*")}
    assert job.plan("recipes.role_gpt.samples=6").samples == SampleChanges(keep=12, add=6)
    assert job.plan("recipes.role_gpt.samples=3").samples == SampleChanges(keep=9, remove=3)
    assert files == {path: path.read_bytes() for path in tmp_path.glob("out/kept/*/*")}


def test_a_lower_target_deletes_nothing(job, tmp_path):
    job.generate(**general(5))
    before = ids(job)
    assert job.generate(**general(2)).kept == 6
    shutil.rmtree(tmp_path / "out/journal")
    assert job.generate(**general(5)).requests == 0
    assert ids(job) == before


@pytest.mark.slow
def test_a_source_that_grows_keeps_its_samples_and_a_higher_target_uses_the_new_text(
    job, tmp_path, capsys
):
    source = tmp_path / "tide.txt"
    source.write_text("Low Tide\n\n" + scenes(0, 300))
    from_init = yaml.safe_load(init([source], tmp_path / "init.yaml").read_text())
    keys = {key: from_init[key] for key in ("cast", "splits")}
    # `scenes` rightly grows with the source, and `chats` cites none of it.
    keys["recipes"] = {"role_gpt": {}, "context_instruct": {}}
    job.generate(**keys)
    before = ids(job)
    old_lines = set(job.table("lines")["line_id"])

    source.write_text("Low Tide\n\n" + scenes(0, 350))
    assert job.generate(**keys).requests == 0
    assert len(before & ids(job)) >= 0.9 * len(before)
    assert "new text gets no samples" in capsys.readouterr().err

    job.generate(recipes={"role_gpt": {}, "context_instruct": {"samples": 60}})
    on_passages = job.table("samples").filter(recipe="context_instruct")
    assert set(on_passages["evidence"].explode().drop_nulls()) - old_lines


@pytest.mark.slow
def test_a_sample_goes_with_the_text_that_it_cites_and_returns_with_it(job, tmp_path):
    keys = {"recipes": {"context_instruct": {"samples": 12, "segment_words": 100}}}
    job.generate(**keys)
    before = job.table("samples").explode("evidence")
    cited = job.table("lines").join(before, left_on="line_id", right_on="evidence")
    phrase = next(text[:30] for text in cited["text"] if PLAY.count(text[:30]) == 1)
    citing = set(cited.filter(pl.col("text").str.starts_with(phrase))["id"])

    (tmp_path / "play.txt").write_text(PLAY.replace(phrase, "Something else entirely"))
    job.generate(**keys)
    assert citing and citing.isdisjoint(ids(job))
    (tmp_path / "play.txt").write_text(PLAY)
    assert job.generate(**keys).requests == 0
    assert citing <= ids(job)


def test_a_redraft_sets_the_kept_samples_aside(job, monkeypatch, tmp_path):
    job.generate(**general(2))
    upgrade(monkeypatch, tmp_path / "later")
    assert job.generate(**general(2), redraft=True).requests == 6
    assert len(list(tmp_path.glob("out/retired-kept/*/*/role_gpt.*.parquet"))) == 3


def test_a_redraft_takes_todays_sampling_for_judging(job, tmp_path):
    output = Output.at(tmp_path / "out")
    job.generate(**general(1))
    (output.journal / "any" / "judge.answers" / "1.jsonl").write_atomic(b"")
    assert pinned_local_sampling(output) == GREEDY
    job.generate(**general(1), redraft=True)
    assert pinned_local_sampling(output) == CHAT_SAMPLING


@pytest.mark.slow
def test_only_the_shards_that_an_edit_touches_run_again(job, monkeypatch):
    job.generate(**general(4))
    name = job.table("characters")["name"][0]
    rebuilt = set()
    run = recipe_shard.RecipeShard.run

    def record_run(shard, context):
        rebuilt.add(shard.character.name)
        return run(shard, context)

    monkeypatch.setattr(recipe_shard.RecipeShard, "run", record_run)
    job.generate(**general(4))
    assert rebuilt == set()
    job.generate(**general(4), cast={"characters": {name: {"description": "You mend nets."}}})
    assert rebuilt == {name}


def test_a_run_with_nothing_to_do_starts_no_ray_and_leaves_the_tables(tmp_path, monkeypatch):
    with FakeProvider() as provider:
        path = write_job(tmp_path, teacher={"model": "fake", "base_url": provider.url})
        kept = generate(path).kept
        files = {file: file.stat().st_mtime_ns for file in tmp_path.glob("out/samples/*")}
        monkeypatch.setenv("ROLECAST_EXECUTOR", "ray")
        monkeypatch.setattr("rolecast.jobs.executors.ray_connection", pytest.fail)
        assert generate(path).kept == kept
    assert files == {file: file.stat().st_mtime_ns for file in tmp_path.glob("out/samples/*")}


def test_a_damaged_file_of_kept_samples_is_named_and_nothing_is_bought(job, tmp_path):
    job.generate(**general(2))
    [path, *_] = tmp_path.glob("out/kept/*/role_gpt.*")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(BadInput, match=path.name):
        job.generate(**general(2))
    path.unlink()
    assert job.generate(**general(2)).requests == 0


@pytest.mark.slow
def test_every_sample_joins_to_its_calls_and_their_dollars_are_the_bill(tmp_path):
    with FakeProvider(faults={"truncated": 0.1, "null": 0.05}) as provider:
        teacher = {"model": "fake", "base_url": provider.url, "price": PRICE}
        keys = {"recipes": EVERY_RECIPE, "filters": {"review": True}}
        loaded = load_job(write_job(tmp_path, teacher=teacher, **keys))
        generate(loaded)
        bill = provider.usd(loaded.teacher.price)
    calls = read_table(tmp_path, "calls")
    assert calls["usd"].sum() == pytest.approx(bill)
    written = read_table(tmp_path, "samples").filter(pl.col("teacher") != "")
    assert written["recipe"].n_unique() == len(EVERY_RECIPE) - 1
    assert written["call_ids"].list.len().min() > 0
    assert set(written["call_ids"].explode()) <= set(calls["call_id"])
