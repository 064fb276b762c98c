"""A table of characters and no script, through the real commands."""

import json
import re

import polars as pl
import pytest

from rolecast.jobs import export, generate, init, judge, load_job, plan
from rolecast.jobs.generate import open_generation
from rolecast.jobs.job_bundle import JobBundle
from rolecast.schemas.job import Job
from rolecast.schemas.records import Character
from tests.support.fake_provider import FakeProvider
from tests.support.generation import ScriptedJob, write_job
from tests.support.judging import find
from tests.support.reports import publish_rows, report_data
from tests.support.slowest import only_if_slow

BAKER = {
    "id": "b-1",
    "name": "Luna",
    "persona": "{{char}} is the baker, and she is fond of {{user}}.",
    "greeting": "Fresh buns, {{user}}!",
    "examples": "{{user}}: Is it rye?\n{{char}}: Rye or nothing, says {{char}}, and no arguing.",
    "tags": "food, town",
    "age": "34",
}
VAMPIRE = BAKER | {
    "id": "v-2",
    "persona": "Luna is the vampire of the old tower.",
    "greeting": "Oh. A guest.",
    "examples": "I have outlived three empires.",
    "tags": "night",
}
ROBOT = VAMPIRE | {"id": "r-3", "name": "Bolt", "persona": "A robot that mends the pumps."}
OWN_FILTER = """
from rolecast.schemas import Rejection

def no_night(draft):
    who = draft.character
    if "night" in who.tags and draft.question.startswith("Odd"):
        return Rejection("night", f"{who.source_id} {who.meta['age']}")
"""


class PersonaJob(ScriptedJob):
    def run(self, rows, recipes=None, **keys):
        self.folder.mkdir(exist_ok=True)
        pl.DataFrame(rows).write_csv(self.folder / "characters.csv")
        recipes = recipes or {"role_gpt": {"samples": 2}}
        keys = {"sources": ["characters.csv"], "splits": {"test": 0}, "recipes": recipes} | keys
        return self.generate(**keys)

    def prompts(self, text=""):
        return [str(request.messages) for request in self.asked(text)]


def crowd(size):
    return [{"name": f"Guard {n}", "bio": f"He is the guard of gate {n}."} for n in range(size)]


def first_questions(samples):
    chats = samples["messages"].to_list()
    return pl.Series([next(t["content"] for t in chat if t["role"] == "user") for chat in chats])


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    job = PersonaJob(tmp_path_factory.mktemp("trio"))
    job.run([BAKER, VAMPIRE, ROBOT], {"role_gpt": {"samples": 4}, "chats": {"samples": 1}})
    return job


def test_two_lunas_keep_their_own_lines_and_no_prompt_tells_them_apart_by_a_mark(trio):
    for own, others in ("the baker", "A guest|empires"), ("the vampire", "buns|Rye"):
        assert trio.prompts(own)
        assert not any(re.search(others, prompt) for prompt in trio.prompts(own))
    assert not trio.prompts("from Luna")
    assert "from Luna" not in str(trio.table("samples")["messages"].to_list())


def test_the_greeting_and_examples_are_in_the_prompts_and_the_user_is_not(trio):
    for who, lines in ("baker", ["Fresh buns!", "Rye or"]), ("vampire", ["A guest", "empires"]):
        answers = [prompt for prompt in trio.prompts(f"the {who}") if "You are Luna" in prompt]
        assert len(answers) > 4
        assert all(line in prompt for prompt in answers for line in lines)
    everything = str([trio.prompts(), trio.table("samples")["messages"].to_list()])
    assert not re.search(r"\bUser\b|\{\{", everything)


def test_no_profile_is_bought_and_a_robot_is_a_machine(trio):
    assert set(trio.table("calls")["recipe"]) == {"role_gpt", "chats"}
    machines = dict(trio.table("characters").select("source_id", "machine").iter_rows())
    assert machines == {"b-1": False, "v-2": False, "r-3": True}


def test_questions_and_openings_are_written_from_the_description(trio):
    assert len(trio.prompts('The character is Luna: "Luna is the vampire')) == 1
    assert len([prompt for prompt in trio.prompts("say first to Bolt") if "pumps" in prompt]) == 1


def test_ids_tags_and_other_columns_reach_the_tables_and_exports(trio, tmp_path):
    baker = trio.table("characters").filter(source_id="b-1").row(0, named=True)
    assert (baker["tags"], json.loads(baker["meta"])) == (["food", "town"], {"age": "34"})
    job = load_job(trio.folder / "job.yaml")
    export(job, "messages", tmp_path / "messages")
    export(job, "hf", tmp_path / "hf")
    for rows in (
        trio.table("samples"),
        pl.read_ndjson(tmp_path / "messages" / "train.jsonl"),
        pl.read_parquet(tmp_path / "hf" / "data" / "train.parquet"),
    ):
        assert rows.filter(source_id="b-1")["tags"].to_list() == [["food", "town"]] * 5


def test_a_filter_sees_them(tmp_path):
    questions = iter(["Odd weather?", "Sleep well?", "Who rang?"])
    written = json.dumps({"items": [{"question": question} for question in questions]})
    job = PersonaJob(tmp_path, lambda request: written if request.schema else None)
    (tmp_path / "own.py").write_text(OWN_FILTER)
    job.run([BAKER, VAMPIRE], filters={"custom": ["own.py:no_night"]})
    assert set(job.table("rejects").select("source_id", "detail").rows()) == {("v-2", "v-2 34")}


def test_a_rename_a_new_tag_or_another_order_buys_nothing(tmp_path):
    job = PersonaJob(tmp_path)
    job.run([BAKER, VAMPIRE, ROBOT | {"persona": "Bolt is a robot."}])
    before = job.table("samples")
    renamed = [
        ROBOT | {"name": "Nut", "persona": "Nut is a robot."},
        VAMPIRE | {"name": "Selene", "tags": "dusk"},
        BAKER | {"name": "Mabel Rye"},
    ]
    assert job.run(renamed).requests == 0
    after = job.table("samples")
    assert after["id"].equals(before["id"])
    assert after.filter(source_id="v-2")["tags"].to_list() == [["dusk"]] * 2
    assert "You are Mabel Rye. Mabel Rye is the baker" in str(after["messages"].to_list())
    assert job.run([BAKER | {"persona": "She is the miller."}]).requests > 0


def test_characters_who_get_an_id_later_keep_their_samples_through_a_rename(tmp_path):
    job = PersonaJob(tmp_path)
    job.run([BAKER | {"id": ""}])
    before = job.table("samples")
    assert job.run([BAKER]).requests == 0
    assert job.run([BAKER | {"name": "Mabel"}]).requests == 0
    assert job.table("samples")["character_id"].equals(before["character_id"])


def test_a_cards_samples_stay_under_the_digest_of_its_description_with_user_filled_in(tmp_path):
    as_stored = BAKER | {"persona": "Luna is the baker, and she is fond of User."}
    job = PersonaJob(tmp_path)
    job.run([as_stored])
    assert job.run([BAKER]).requests == 0


def test_a_wide_cast_from_a_script_is_not_all_asked_one_question(tmp_path):
    rows = [{"speaker": f"Guard {n}", "text": f"Who goes to gate {n}?"} for n in range(51)]
    described = {row["speaker"]: {"description": "You are the guard."} for row in rows}
    job = PersonaJob(tmp_path)
    job.run(rows, {"role_gpt": {"samples": 1}}, cast={"min_speeches": 1, "characters": described})
    assert first_questions(job.table("samples")).n_unique() > 35


def test_every_shortfall_and_failed_profile_is_told(tmp_path):
    def respond(request):
        return "No JSON." if request.schema and re.search("Unit [0-4]", str(request)) else None

    job = PersonaJob(tmp_path, respond)
    rows = [{"work": n, "speaker": f"Unit {n}", "text": "Who goes there?"} for n in range(10)]
    cast = {"min_speeches": 1, "characters": {"Unit 0": {"description": "You are a robot."}}}
    recipes = {name: {"use": "role_gpt", "samples": 2} for name in "abc"}
    summary = str(job.run(rows, recipes, cast=cast))
    assert "In all, 4 characters lack 8 samples of c: no profile (malformed)" in summary
    assert "the profiles of 1 characters, such as Unit 0 (malformed 1)" in summary


def test_a_job_without_recipes_gets_those_that_init_writes(tmp_path):
    pl.DataFrame(crowd(400)).write_csv(tmp_path / "characters.csv")
    path = init([tmp_path / "characters.csv"], tmp_path / "job.yaml")
    assert len(path.read_text().splitlines()) < 45
    written = {name: each.samples for name, each in load_job(path).recipes.chosen().items()}
    assert written == {"role_gpt": 3, "chats": 1, "context_instruct": 1}
    frame = pl.DataFrame(crowd(2))
    job = {"output": str(tmp_path / "out"), "sources": [frame], "teacher": {"model": "fake"}}
    steps = plan(Job.model_validate(job)).steps
    assert {name for name, step in steps.items() if step.requests} == written.keys()
    cast = [Character("a", "Ada", "Ada", "en")]
    publish_rows(tmp_path, characters=cast)
    [entry] = report_data(Job.model_validate(job))["cast"]
    assert entry["target"] == {"role_gpt": 40, "chats": 10, "context_instruct": 20}


@pytest.mark.slow
def test_example_lines_serve_likeness_where_there_are_enough_and_playtests_always(tmp_path):
    turns = "<START>\n{{user}}: What of loaf %d?\n{{char}}: Loaf %d wants more salt, my duck."
    baker = BAKER | {"examples": "\n".join(turns % (n, n) for n in range(40))}
    with FakeProvider() as provider:
        teacher = {"model": "fake", "base_url": provider.url}
        playtest = {"turns": 2, "conversations": 2}
        job = PersonaJob(tmp_path)
        job.run([baker, VAMPIRE], teacher=teacher, judge={"playtest": playtest})
        summary = judge(tmp_path / "job.yaml")
    assert find(summary.figures, "teacher", "copied").n >= 5
    assert job.table("playtests")["character_id"].n_unique() == 2


@only_if_slow
def test_two_thousand_characters_need_no_other_file_and_share_no_question(tmp_path):
    pl.DataFrame(crowd(2000)).write_csv(tmp_path / "characters.csv")
    path = init([tmp_path / "characters.csv"], tmp_path / "job.yaml")
    with FakeProvider() as provider:
        # A small teacher is the harder case: it is also asked the general questions.
        teacher = f"teacher={{model: fake-1B, base_url: '{provider.url}'}}"
        job = load_job(path, [teacher, "recipes={role_gpt: {samples: 3}}"])
        planned = plan(job).steps["role_gpt"].requests
        result = generate(job)
    assert result.kept == 6000
    assert planned == pytest.approx(result.requests, rel=0.15)
    export(job, "messages", tmp_path / "export")
    questions = first_questions(pl.read_ndjson(tmp_path / "export" / "*.jsonl"))
    assert questions.unique_counts().max() <= 60


def job_without_recipes(folder, **keys):
    pl.DataFrame([BAKER, ROBOT]).write_csv(folder / "characters.csv")
    job = {"output": "out", "sources": ["characters.csv"], "teacher": {"model": "fake"}} | keys
    (folder / "job.yaml").write_text(json.dumps(job))
    return ScriptedJob(folder)


def targets(job, *overrides):
    recipes = job.replay(*overrides).inputs.recipes
    return {name: options.samples for name, options in recipes.items()}


def test_a_small_teacher_writes_few_chats_of_cards_too(tmp_path):
    job = job_without_recipes(tmp_path, teacher={"model": "org/teller-3B"})
    assert targets(job) == {"role_gpt": 40, "chats": 5, "context_instruct": 20}


def test_an_override_changes_one_of_the_outputs_own_default_recipes(tmp_path):
    job = job_without_recipes(tmp_path)
    mix = {"role_gpt": 40, "chats": 10, "context_instruct": 20}
    assert targets(job, "recipes.role_gpt.samples=2") == mix | {"role_gpt": 2}
    assert targets(job) == mix
    assert targets(job, "recipes.chats.turns=2", "recipes.script.samples=1") == mix | {"script": 1}
    assert targets(job, "recipes.chats.samples=0").keys() == mix.keys() - {"chats"}
    assert targets(job, "recipes={chats: {}}", "recipes.chats.samples=1") == {"chats": 1}


def test_a_submitted_override_stays_one(tmp_path):
    job_without_recipes(tmp_path)
    bundle = JobBundle(load_job(tmp_path / "job.yaml", ["recipes.chats.turns=2"]))
    assert b"recipes" not in bundle.contents[bundle.job_file]
    assert bundle.options == ["--set=recipes.chats={turns: 2}"]


def test_a_cast_with_facts_has_the_same_recipes_in_its_first_run_as_later(tmp_path):
    job = job_without_recipes(tmp_path, facts=["The mill burnt down."])
    first = targets(job)
    assert first.keys() == {"role_gpt", "chats", "context_instruct", "lore"}
    assert targets(job) == first


def test_described_characters_with_like_names_are_no_misspellings_of_each_other(tmp_path):
    keepers = {f"Keeper {n}": {"description": f"You keep gate {n}."} for n in range(2)}
    write_job(tmp_path, sources=[], cast={"characters": keepers})
    assert [each.name for each in ScriptedJob(tmp_path).replay().characters] == list(keepers)


def test_a_table_takes_no_scratch_file_for_each_row(tmp_path):
    job = job_without_recipes(tmp_path)
    with open_generation(load_job(tmp_path / "job.yaml"), job.executor) as (pipeline, _):
        scripts = [files.script for files in pipeline.inputs.cast.files.values()]
        assert not any(script.path.exists() for script in scripts)
        assert {script.read()[-1].speaker for script in scripts} == {"Luna", "Bolt"}
