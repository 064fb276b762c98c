"""`--only` and `--redo` on `generate` and `plan`, and `--only` on `export`."""

import json
import shutil
from itertools import count

import polars as pl
import pytest

from rolecast.jobs import export, generate, plan, submit
from rolecast.schemas import BadInput
from tests.support.generation import ScriptedJob

PERSONAS = """id,name,description,tags,language,genre
1,Ada,Ada is a baker who gets up early and talks about bread all day.,"baker,kind",en,cosy
2,Bo,Bo is a vampire who is tired of the night and of everyone in it.,vampire,en,noir
3,Cy,Cy is a sailor who tells tall tales of the southern seas.,kind,en,cosy
"""
KEYS = {"sources": ["cast.csv"], "recipes": {"role_gpt": {"samples": 2}}, "splits": {"test": 0}}
BO = "character = 'Bo'"


class Scripted(ScriptedJob):
    def run(self, only=None, redo=None, **keys):
        self.requests = []
        job = self.load(**KEYS | keys)
        return generate(job, only=only, redo=redo, executor_factory=self.executor)

    def chats(self, name):
        rows = self.table("samples").filter(character=name)
        return [[turn["content"] for turn in turns[1:]] for turns in rows["messages"]]


def new_job(folder):
    folder.mkdir(exist_ok=True)
    (folder / "cast.csv").write_text(PERSONAS)
    return Scripted(folder)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    job = new_job(tmp_path_factory.mktemp("finished"))
    job.run()
    return job


@pytest.fixture
def job(finished, tmp_path):
    return Scripted(shutil.copytree(finished.folder, tmp_path / "job"))


def test_trying_some_characters_buys_only_theirs_and_the_full_run_reuses_them(finished, tmp_path):
    job = new_job(tmp_path)
    tried = job.run(only="character_number <= 2 AND genre = 'cosy' OR 'vampire' = ANY(tags)")
    assert (tried.characters, tried.shortfalls, job.asked("sailor")) == (2, [], [])
    job.run()
    assert job.asked("sailor") == job.requests
    assert job.table("samples").equals(finished.table("samples"))


def test_an_edit_that_is_tried_on_some_leaves_the_others_rows_as_they_were(job):
    before = {name: job.table(name) for name in ("samples", "characters")}
    job.run(only="source_id = '2'", teacher={"model": "another"})
    samples = job.table("samples")
    assert samples.filter(teacher="another")["character"].to_list() == ["Bo", "Bo"]
    others = pl.col("character") != "Bo"
    assert samples.filter(others).equals(before["samples"].filter(others))
    assert job.table("characters").equals(before["characters"])


def test_redoing_buys_new_replies_to_the_same_questions_and_they_stay(job, capsys):
    old = job.chats("Bo")
    others = job.table("samples").filter(pl.col("character") != "Bo")
    planned = plan(job.load(**KEYS), redo=BO, executor_factory=job.executor)
    assert (planned.total.requests, planned.samples.replace, planned.samples.keep) == (2, 2, 4)
    capsys.readouterr()
    replies = {reply for _, reply in old}
    for _ in range(2):
        result = job.run(redo=BO)
        assert "Redoing 2 samples" in capsys.readouterr().err
        assert (len(job.requests), result.warnings) == (2, [])
        new = job.chats("Bo")
        assert [question for question, _ in new] == [question for question, _ in old]
        assert replies.isdisjoint(reply for _, reply in new)
        replies.update(reply for _, reply in new)
    # A changed filter has every kept row screened again.
    job.run(filters={"blocklist": ["zeppelin"]})
    assert (job.requests, job.chats("Bo")) == ([], new)
    assert job.table("samples").filter(pl.col("character") != "Bo").equals(others)


def test_a_redo_that_dies_half_way_loses_nothing_and_buys_nothing_twice(job):
    before = job.table("samples")

    answered = count()

    def die_at_the_fourth(request):
        if next(answered) >= 3:
            raise MemoryError

    job.respond = die_at_the_fourth
    with pytest.raises(MemoryError):
        job.run(redo="true")
    assert job.table("samples").equals(before)
    job.respond = None
    job.run(redo="true")
    assert len(job.requests) == 3
    assert len(set(job.table("samples")["id"]) - set(before["id"])) == 6


def test_a_sample_stays_if_every_new_reply_is_rejected(job):
    old = job.chats("Bo")
    job.respond = lambda request: "As an AI language model, I cannot do that."
    result = job.run(redo=f"{BO} AND reply = '{old[0][1]}'")
    assert (len(job.requests), job.chats("Bo")) == (3, old)
    assert "1 of the 1 samples to redo are as before" in result.warnings[0]


@pytest.mark.parametrize(
    ("recipe", "options"), [("context_instruct", {"questions": 2}), ("chats", {"turns": 2})]
)
def test_redoing_keeps_a_question_that_the_teacher_wrote(tmp_path, recipe, options):
    def respond(request):
        if request.schema:
            asked = ["Where do you sleep by day?", "Which town did you leave behind?"]
            items = [{"question": q, "answer": f"{q[6:]}!", "confidence": "high"} for q in asked]
            return json.dumps({"items": items})

    job = new_job(tmp_path)
    job.respond = respond
    recipes = {recipe: {"samples": 2} | options}
    job.run(only=BO, recipes=recipes)
    old = job.table("samples")
    job.run(redo=BO, recipes=recipes)
    new = job.table("samples")

    def openings(samples):
        return [next(t for t in turns if t["role"] == "user") for turns in samples["messages"]]

    assert len(old) == 2
    assert openings(new) == openings(old)
    assert set(new["id"]).isdisjoint(old["id"])
    assert not any(request.schema for request in job.requests)


@pytest.mark.parametrize(
    ("where", "problem"),
    [
        ("character = 'bo'", "matches no"),
        ("charactr = 'Bo'", "Did you mean character"),
        ('character = "Bo"', "single quotes"),
        ("character = 'Bo' junk", "not an SQL condition"),
        ("", "not an SQL condition"),
        ("character = 'O'Brien'", "twice"),
        ("source_id = 2", "source_id IN"),
        ("character", "Boolean"),
        ("character IN (SELECT name FROM read_csv('cast.csv'))", "read a file"),
        ("character IN (FROM \"read_csv\"('cast.csv'))", "read a file"),
    ],
)
def test_a_wrong_condition_is_refused_before_anything_is_spent(finished, where, problem):
    for flag in ("only", "redo"):
        with pytest.raises(BadInput, match=f"--{flag} .*{problem}"):
            finished.run(**{flag: where})
        assert finished.requests == []


def test_flags_that_cannot_go_together_are_refused(finished, tmp_path):
    job = finished.folder / "job.yaml"
    with pytest.raises(BadInput, match="--redraft"):
        generate(job, only=BO, redraft=True)
    with pytest.raises(BadInput, match="writes none"):
        export(job, "merged", tmp_path / "model", only=BO)
    with pytest.raises(BadInput, match="generate and plan"):
        submit(job, "train", address="", options=["--only", BO])


@pytest.mark.parametrize("format", ["messages", "prompt-completion", "hf", "cards", "rolebench"])
def test_an_export_of_some_holds_nothing_of_the_others(finished, tmp_path, format):
    where = "language = 'en' AND recipe = 'role_gpt' AND 'vampire' = ANY(tags)"
    result = export(finished.folder / "job.yaml", format, tmp_path / "export", only=where)
    assert sum(result.written.values()) == (1 if format == "cards" else 2)
    files = [file for file in result.path.rglob("*") if file.is_file() and file.suffix != ".png"]
    text = "".join(
        pl.read_parquet(file).write_json() if file.suffix == ".parquet" else file.read_text()
        for file in files
    )
    assert "vampire" in text
    assert "baker" not in text
