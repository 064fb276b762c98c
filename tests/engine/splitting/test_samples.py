"""Samples take their split from the source's, whatever the recipes and teachers."""

import polars as pl
import pytest

from rolecast.engine.characters.published import read_published_split
from rolecast.engine.judging.intervals import MIN_GROUPS
from rolecast.engine.training.retrieval import RetrievalPrompter
from rolecast.jobs import generate
from rolecast.schemas.students import Retrieval
from tests.support.generation import ScriptedJob
from tests.support.split_sources import prompts, shown, speeches, texts_of, turns_of, write_table

THREE = ("Edda", "Piet", "Maud")
OWN_RECIPES = """
from itertools import groupby

from rolecast.engine.recipes.interface import Candidate

def own_lines(role):
    return [line for line in role.script if line.speaker == role.character.name]

async def cites(role, options, teacher):
    for line in own_lines(role):
        question = f"What did you say at {line.position}?"
        yield Candidate(line.line_id, question, line.text, evidence=[line.line_id], distinct=True)

async def recites(role, options, teacher):
    for line in own_lines(role):
        yield Candidate(line.line_id, f"Say line {line.position}.", line.text, distinct=True)

async def whole_scenes(role, options, teacher):
    for scene, lines in groupby(role.script, key=lambda line: line.scene):
        evidence = [line.line_id for line in lines]
        yield Candidate(scene, f"Sum up {scene}.", f"We talk in {scene}.", evidence=evidence)
"""


@pytest.fixture
def job(tmp_path):
    write_table(tmp_path, speeches(THREE, 150))
    (tmp_path / "mine.py").write_text(OWN_RECIPES)
    return ScriptedJob(tmp_path)


def run(job, recipes, **keys):
    return job.generate(sources=["lamp.csv"], recipes=recipes, **keys)


def own(name):
    return {name: {"use": f"mine.py:{name}", "samples": 100}}


def splits_of_cited_lines(job):
    """The pairs of a sample's split and the split of a line that it cites."""
    cited = job.table("samples").explode("evidence")
    joined = cited.join(job.table("lines"), left_on="evidence", right_on="line_id")
    return set(joined.select("split", "split_right").iter_rows())


@pytest.mark.slow
def test_a_plays_cast_has_the_share_asked_and_enough_groups_for_an_interval(tmp_path):
    names = ["Edda", "Piet", "Maud", "Olaf", "Ines", "Karl", "Ruth"]
    rows = [
        row
        for number, pair in enumerate(zip(names, [*names[1:], names[0]], strict=True))
        for row in speeches(pair, 120, number)
    ]
    scripted = ScriptedJob(tmp_path)
    # Questions on the description are split by a hash of the teacher's words. At the default of 20
    # samples, chance can leave a cast of seven with under ten test questions.
    recipes = {"role_gpt": {"references": 1}, "context_instruct": {"samples": 40}, "script": {}}
    scripted.generate(sources=[write_table(tmp_path, rows)], recipes=recipes)
    for _, samples in scripted.table("samples").group_by("recipe"):
        tested = samples.filter(split="test")
        assert len(tested) / len(samples) == pytest.approx(0.1, abs=0.04)
        assert tested["group"].n_unique() >= MIN_GROUPS


@pytest.mark.parametrize("samples", [8, 100])
def test_a_short_script_has_the_share_asked(tmp_path, samples):
    made = ScriptedJob(tmp_path).generate(
        recipes={"script": {"samples": samples}}, splits={"test": 0.25}
    )
    assert made.by_split["test"] / made.kept == pytest.approx(0.25, abs=0.05)


def test_an_empty_test_split_that_was_asked_for_gets_no_warning(job):
    made = run(job, {"script": {}}, splits={"test": 0})
    assert (list(made.by_split), made.warnings) == (["train"], [])


def test_recipes_that_cut_passages_differently_agree_on_every_line(job):
    narrow = {"model": "fake", "context": 2048}
    recipes = {
        "context_instruct": {"samples": 12, "script_share": 1, "teacher": narrow},
        "plot_questions": {"samples": 12, "segment_words": 60},
        "experiences": {"samples": 6, "rounds": 1},
    }
    made = run(job, recipes, splits={"test": 0.3}, cast={"top": 2})
    assert splits_of_cited_lines(job) == {("train", "train"), ("test", "test")}
    assert (made.kept, made.warnings) == (60, [])


def test_no_test_answer_is_shown_as_an_example(job):
    recipes = {"script": {"samples": 100}, "role_gpt": {"samples": 10, "examples": 20}}
    run(job, recipes, splits={"test": 0.3})
    tested = job.table("samples").filter(recipe="script", split="test")
    answers = [turns[-1]["content"] for turns in tested["messages"]]
    assert len(answers) > 20
    assert shown(answers, *prompts(job.requests)) == []
    assert len(shown(texts_of(job.table("lines"), split="train"), *prompts(job.requests))) > 20


@pytest.mark.slow
def test_an_unseen_characters_speeches_stand_in_no_train_sample_or_prompt(job):
    recipes = {"role_gpt": {"samples": 4}, "context_instruct": {"samples": 8}}
    recipes |= {"script": {"samples": 100}, "scenes": {"samples": 100}}
    run(job, recipes, splits={"unseen": ["Maud"]})
    lines = job.table("lines")
    hers = texts_of(lines, speaker="Maud")
    samples = job.table("samples")
    trained = turns_of(samples.filter(split="train"))
    assert shown(hers, *trained) == []
    assert len(shown(hers, *turns_of(samples.filter(split="unseen")))) > 30
    # Piet answers Edda, so Maud's absence costs him no exchange.
    assert len(shown(texts_of(lines, speaker="Piet"), *trained)) > 25
    calls = job.table("calls").filter(~pl.col("character_id").str.starts_with("maud"))
    assert shown(hers, *turns_of(calls)) == []
    for character_id in samples.filter(split="train")["character_id"].unique():
        prompter = RetrievalPrompter(job.output, character_id, Retrieval(examples=50), 100_000)
        prompt = prompter.prompt([{"role": "user", "content": hers[0]}])
        assert shown(hers, *(turn["content"] for turn in prompt[:-1])) == []


def test_holding_a_character_out_later_buys_nothing_for_the_others(job):
    recipes = {"role_gpt": {"samples": 4, "references": 1}, "script": {"samples": 100}}
    run(job, recipes)
    assert run(job, recipes, splits={"unseen": ["Maud"]}).requests == 0
    trained = turns_of(job.table("samples").filter(split="train"))
    assert shown(texts_of(job.table("lines"), speaker="Maud"), *trained) == []


def test_a_new_test_share_moves_samples_on_passages_and_buys_none(job):
    recipes = {"context_instruct": {"samples": 20, "script_share": 1}}
    before = run(job, recipes)
    raised = run(job, recipes, splits={"test": 0.5})
    assert (raised.requests, raised.kept) == (0, before.kept)
    assert raised.by_split["test"] > 2 * before.by_split["test"]
    assert splits_of_cited_lines(job) == {("train", "train"), ("test", "test")}


def test_a_users_sample_has_the_split_of_the_lines_that_it_cites(job):
    run(job, own("cites"), cast={"top": 1})
    assert splits_of_cited_lines(job) == {("train", "train"), ("test", "test")}


@pytest.mark.parametrize("recipe", ["whole_scenes", "recites"])
def test_a_test_sample_gives_way_to_a_users_recipe_that_trains_on_its_lines(job, recipe):
    made = run(job, own(recipe) | {"script": {"samples": 100}}, cast={"top": 1})
    samples = job.table("samples")
    tested = samples.filter(recipe="script", split="test")
    trained = samples.filter(split="train")
    assert made.rejects["test_leak"] and made.by_recipe[recipe] >= 5
    assert not set(tested["evidence"].explode()) & set(trained["evidence"].explode()) - {None}
    assert shown([turns[-1]["content"] for turns in tested["messages"]], *turns_of(trained)) == []


def test_a_plan_stores_no_split(job):
    job.load(sources=["lamp.csv"], recipes={"script": {}}, splits={"canon": 0})
    job.plan()
    run(job, {"script": {}})
    assert job.table("lines")["held_out"].any()


def test_a_preview_fixes_the_split_of_the_full_run(job):
    previewed = job.load(sources=["lamp.csv"], recipes={"role_gpt": {"samples": 3}})
    generate(previewed, preview=2, executor_factory=job.executor)
    run(job, {"script": {}}, splits={"canon": 0.4}, seed=5)
    assert job.table("lines").equals(pl.read_parquet(job.folder / "out" / "preview" / "lines"))


def test_an_output_from_before_the_split_holds_nothing_out_until_it_is_redrafted(job):
    recipes = {"role_gpt": {"samples": 3}, "script": {"samples": 10}}
    run(job, recipes, splits={"canon": 0})
    before = job.table("samples").select("id", "messages")
    (job.folder / "out" / "pins" / "split.parquet").unlink()
    assert run(job, recipes).requests == 0
    assert job.table("samples").select("id", "messages").equals(before)
    assert not job.table("lines")["held_out"].any()
    assert read_published_split(job.output).canon_share == 0
    run(job, recipes, redraft=True)
    assert job.table("lines")["held_out"].mean() == pytest.approx(0.15, abs=0.04)


def test_a_share_of_real_lines_that_cannot_apply_is_announced(job, capsys):
    run(job, {"script": {}}, splits={"canon": 0.1})
    assert "--redraft" not in capsys.readouterr().err
    run(job, {"script": {}}, splits={"canon": 0.3})
    assert "--redraft" in capsys.readouterr().err
