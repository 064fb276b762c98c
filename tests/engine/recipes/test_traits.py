"""A recipe in a user's own file can do what the built-in ones do, by declaring its traits."""

import json

import polars as pl
import pytest

from rolecast.engine.recipes.catalog import PublishedTraits
from rolecast.engine.training.retrieval import retrieval_digest
from rolecast.jobs import judge
from rolecast.schemas import BadInput
from tests.support.generation import ScriptedJob

RECIPES = """
from functools import partial
from itertools import count

from rolecast.engine.recipes.interface import (
    Batch, Candidate, ExpectedRequest, QuestionPool, Traits,
)


def ask(teacher, role, text, attempt):
    messages = [{"role": "user", "content": f"{role.character.name}: {text}"}]
    return teacher.ask(messages, attempt=attempt)


@Traits(evidence="passage", score="spe")
async def recall(role, options, teacher):
    for passage in role.passages(teacher, words=options.words):
        question = f"What happened in part {passage.name}?"
        answer = partial(ask, teacher, role, passage.text)
        yield Candidate(
            passage.name, question, answer, passage.name, evidence=passage.line_ids, distinct=True
        )


async def write_riddles(role, options, teacher):
    async def fetch(number, attempt):
        riddle = await ask(teacher, role, f"Write riddle {number}.", attempt)
        return [Candidate(str(number), riddle, "It is the tide.")]

    for number in count():
        yield Batch(str(number), 1, partial(fetch, number))


@Traits(score="cus", pool=QuestionPool(write_riddles))
async def riddles(role, options, teacher):
    assert role.pool[0]
    for riddle in role.pool:
        answer = partial(ask, teacher, role, f"Solve: {riddle.text}")
        yield Candidate(riddle.text, riddle.text, answer, plain_answer=riddle.plain_answer)


@Traits(pool=QuestionPool(write_riddles))
async def idle(role, options, teacher):
    return
    yield


async def two_steps(role, options, teacher):
    async def answer(number, attempt):
        idea = await ask(teacher, role, f"Idea {number}", attempt)
        return await ask(teacher, role, idea, attempt)

    second = ExpectedRequest([{"role": "user", "content": "word " * 20}], 256)
    for number in count():
        question = f"Question {number}?"
        answer_it = partial(answer, number)
        yield Candidate(str(number), question, answer_it, distinct=True, follow_ups=[second])
"""
CHARACTERS = 3


@pytest.fixture
def job(tmp_path):
    (tmp_path / "mine.py").write_text(RECIPES)
    return ScriptedJob(tmp_path)


def own(name, **options):
    return {name: {"use": f"mine.py:{name}"} | options}


def scores_of(job, **keys):
    """Judge the teacher's own answers, and return the recipes that fed each metric."""
    loaded = job.load(**keys, judge={"include_teacher": True, "sample": 0})
    judge(loaded, executor_factory=job.executor)
    fed = job.table("scores").filter(pl.col("metric").str.contains("rouge"))
    return set(fed.select("recipe", "dimension").iter_rows())


def test_a_users_recipe_cites_passages_and_holds_them_out_whole(job):
    job.generate(recipes=own("recall", samples=5, words=60), splits={"test": 0.4})
    cited = job.table("samples").explode("evidence")
    assert set(cited["evidence"]) <= set(job.table("lines")["line_id"])
    assert set(cited["split"]) == {"train", "test"}
    assert cited.group_by("evidence").agg(pl.col("split").n_unique())["split"].max() == 1


def test_a_users_passages_have_the_split_that_other_recipes_give_their_lines(job):
    recipes = own("recall", samples=9, words=60) | {"script": {"samples": 20}}
    job.generate(recipes=recipes, splits={"test": 0.4})
    cited = job.table("samples").explode("evidence").group_by("evidence")
    kinds = cited.agg(pl.n_unique("split", "recipe"))
    assert (kinds["split"].max(), kinds["recipe"].max()) == (1, 2)


def test_evidence_that_is_only_examples_stays_retrievable(job):
    keys = {"recipes": own("recall", samples=5, words=60), "splits": {"test": 0.4}}
    job.generate(**keys)
    with_test_lines_barred = retrieval_digest(job.output)
    (job.folder / "style.py").write_text(RECIPES.replace('"passage"', '"examples"'))
    keys["recipes"]["recall"]["use"] = "style.py:recall"
    assert job.generate(**keys).requests == 0
    assert retrieval_digest(job.output) != with_test_lines_barred
    assert "recall" in PublishedTraits(job.output).with_evidence("examples")


def test_a_users_pool_is_written_once_for_all_characters_and_grows_by_the_difference(job):
    job.load(recipes=own("riddles", samples=4))
    planned = {step: cost.requests for step, cost in job.plan().steps.items()}
    assert planned == {"profile": CHARACTERS, "riddles.pool": 4, "riddles": 4 * CHARACTERS}
    assert job.generate(recipes=own("riddles", samples=4)).kept == 4 * CHARACTERS
    assert len(job.asked("Write riddle")) == 4
    questions = job.table("samples")["messages"].list.get(1).struct.field("content")
    assert questions.value_counts()["count"].to_list() == [CHARACTERS] * 4
    assert job.generate(recipes=own("riddles", samples=4)).requests == 0
    assert job.generate(recipes=own("riddles", samples=6)).requests == 2 + 2 * CHARACTERS


def test_a_users_pool_grows_when_rejects_use_it_up(job):
    refused = []

    def refuse_the_first_riddle(request):
        text = request.messages[0]["content"]
        if "Solve:" not in text:
            return None
        refused[:] = refused or [text.partition("Solve:")[2]]
        return "I'm sorry, but I can't help with that request." if refused[0] in text else None

    job.respond = refuse_the_first_riddle
    summary = job.generate(recipes=own("riddles", samples=4, tries=1))
    assert (summary.kept, summary.rejects) == (4 * CHARACTERS, {"refusal": CHARACTERS})


def test_a_pool_that_its_recipe_does_not_use_is_not_grown(job):
    summary = job.generate(recipes=own("idle", samples=4))
    assert len(job.asked("Write riddle")) == 4
    assert {short.cause for short in summary.shortfalls} == {"the recipe has no material"}


def test_a_users_recipes_feed_the_scores_that_they_declare_even_once_their_file_is_gone(job):
    recipes = own("recall", samples=4, words=60) | own("riddles", samples=6)
    keys = {"recipes": recipes | own("two_steps", samples=6), "splits": {"test": 0.6}}
    job.generate(**keys)
    (job.folder / "mine.py").unlink()
    assert scores_of(job, **keys) == {
        ("recall", "spe"),
        ("riddles", "cus"),
        ("riddles", "raw"),
        ("two_steps", "other"),
    }


def test_the_plan_counts_the_follow_ups_that_are_still_to_come(job):
    recipes = own("two_steps", samples=5)
    job.load(recipes=recipes)
    assert job.plan().steps["two_steps"].requests == 2 * 5 * CHARACTERS
    job.generate(recipes=recipes)
    job.output.kept.remove_tree()
    for segment in job.output.journal.glob("*/two_steps/*.jsonl"):
        lines = segment.read_text().splitlines(keepends=True)
        header, *records = [line for line in lines if line.startswith("{")]
        ideas = {request.messages[0]["content"].partition(": ")[2] for request in job.requests}
        first_steps = [record for record in records if json.loads(record)["text"] in ideas]
        segment.write_text("".join([header, *first_steps]))
    assert job.plan().steps["two_steps"].requests == 5 * CHARACTERS


@pytest.mark.parametrize(
    ("traits", "message"),
    [
        ("score='style'", "score is 'cus', 'spe' or 'other'"),
        ("evidence='lines'", "evidence is 'passage' or 'examples'"),
        ("pool=write_riddles", "pool must be a QuestionPool"),
        ("pool=QuestionPool(ask)", "must be an `async def` that yields"),
    ],
)
def test_a_wrong_trait_is_refused_before_anything_is_bought(job, traits, message):
    declared = RECIPES.replace("@Traits(pool=QuestionPool(write_riddles))", f"@Traits({traits})")
    (job.folder / "mine.py").write_text(declared)
    with pytest.raises(BadInput, match=message):
        job.generate(recipes=own("idle"))
    assert not job.requests


def test_two_pools_with_one_step_are_refused(job):
    named = RECIPES.replace("(write_riddles)", "(write_riddles, step='shared')")
    (job.folder / "mine.py").write_text(named)
    with pytest.raises(BadInput, match="step 'shared'"):
        job.generate(recipes=own("idle") | own("riddles"))
    assert not job.requests
