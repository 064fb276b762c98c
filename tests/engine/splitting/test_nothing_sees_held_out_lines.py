"""No prompt, sample, training tensor or export holds a line that is held out for likeness."""

import json

import polars as pl
import pytest

from rolecast.engine.recipes.catalog import BUILT_IN
from rolecast.engine.splitting.quotations import QuotationIndex
from rolecast.engine.training.dataset import tokenize_dataset
from rolecast.engine.training.run import plan_training_runs
from rolecast.jobs import export
from rolecast.schemas.students import Student
from tests.support.generation import ScriptedJob
from tests.support.split_sources import (
    KINDS,
    prompts,
    shown,
    speeches,
    texts_of,
    turns_of,
    write_table,
)
from tests.support.tiny_model import save_tiny_model, tiny_tokenizer

READS_EVERYTHING = """
from rolecast.engine.recipes.interface import Candidate

async def reads(role, options, teacher):
    lines = [*role.script, *(line for part in role.stretches for line in part.lines)]
    everything = "\\n".join(line.text for line in lines)
    reply = await teacher.ask([{"role": "user", "content": everything}])
    yield Candidate("all", "What has happened so far?", reply)
"""
EDDA = {"names": ["Edda"]}


@pytest.fixture(scope="module")
def student_model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("student"))


def trained_texts(output, student):
    [run] = plan_training_runs(output, "small", student, seed=0)
    dataset = tokenize_dataset(run, output.scratch / "dataset")
    sequences = [part for row in range(len(dataset.index)) for part in dataset.sequences(row)]
    return tiny_tokenizer().batch_decode([sequence.tokens.tolist() for sequence in sequences])


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_no_request_or_tensor_of_any_recipe_holds_one(tmp_path, kind, student_model):
    name, content = KINDS[kind]
    (tmp_path / name).write_text(content, encoding="utf-8")
    (tmp_path / "mine.py").write_text(READS_EVERYTHING)
    recipes = {recipe: {"samples": 4} for recipe in BUILT_IN}
    recipes |= {"script": {"samples": 100}, "mine": {"use": "mine.py:reads"}}
    scripted = ScriptedJob(tmp_path)
    made = scripted.generate(
        sources=[name], cast={"top": 1}, recipes=recipes, filters={"review": True}
    )
    assert set(made.by_recipe) == set(recipes) - {"lore", "secrets"}
    lines = scripted.table("lines")
    held_out = texts_of(lines, held_out=True)
    assert len(held_out) >= 8
    student = Student(model=str(student_model), max_length=8192, retrieval={"examples": 8})
    for seen in prompts(scripted.requests), trained_texts(scripted.output, student):
        assert shown(held_out, *seen) == []
        assert len(shown(texts_of(lines, split="train"), *seen)) > 20


@pytest.mark.slow
@pytest.mark.parametrize("format_name", ["cards", "rolebench", "hf", "messages"])
def test_no_export_holds_one(tmp_path, format_name):
    scripted = ScriptedJob(tmp_path)
    recipes = {"role_gpt": {"samples": 5}, "script": {"samples": 100}}
    scripted.generate(sources=[write_table(tmp_path, speeches())], recipes=recipes)
    export(tmp_path / "job.yaml", format_name, tmp_path / "exported")
    files = [path for path in (tmp_path / "exported").rglob("*") if path.is_file()]
    contents = [
        pl.read_parquet(path).write_json() if path.suffix == ".parquet" else path.read_text()
        for path in files
        if path.suffix != ".png"
    ]
    lines = scripted.table("lines")
    assert shown(texts_of(lines, held_out=True), *contents) == []
    assert shown(texts_of(lines, split="train"), *contents)


def held_out_line(folder):
    """A job on two speakers, and a line that its split holds out."""
    scripted = ScriptedJob(folder / "first")
    keys = {"sources": [write_table(folder / "first", speeches())], "cast": EDDA}
    scripted.generate(**keys, recipes={"script": {}})
    write_table(folder, speeches())
    return keys, texts_of(scripted.table("lines"), held_out=True, speaker="Edda")[0]


def test_a_sample_in_which_the_teacher_recites_one_is_not_published(tmp_path):
    keys, line = held_out_line(tmp_path)
    recited = f"Well now. {line.upper()} So there."
    scripted = ScriptedJob(tmp_path, lambda ask: recited if "breakfast" in str(ask) else None)
    for _ in range(2):
        made = scripted.generate(**keys, recipes={"role_gpt": {"samples": 4}}, seed=0)
        assert (made.kept, made.rejects) == (3, {"test_leak": 1})
    assert shown([line], *turns_of(scripted.table("samples"))) == []


def test_a_quotation_is_found_in_either_chinese_script():
    index = QuotationIndex(["叫他們先爬上我這兩百級臺階再說這話。"])
    assert index.quoted_in(["哼，叫他们先爬上我这两百级台阶。", "叫他们走。"]) == [True, False]


def test_an_imported_sample_that_holds_one_is_not_published(tmp_path):
    keys, line = held_out_line(tmp_path)
    chats = [
        [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
        for question, reply in [("Any news?", line), ("Is it late?", "It is very late.")]
    ]
    rows = [json.dumps({"character": "Bo", "messages": chat}) for chat in chats]
    (tmp_path / "chats.jsonl").write_text("\n".join(rows))
    scripted = ScriptedJob(tmp_path)
    scripted.generate(**keys, recipes={"script": {}}, datasets=["chats.jsonl"])
    assert len(scripted.table("samples").filter(character="Bo")) == 1
    assert shown([line], *turns_of(scripted.table("rejects"))) == [line]


def test_one_that_the_user_quotes_in_a_description_is_not_held_out(tmp_path):
    keys, line = held_out_line(tmp_path)
    described = {"Edda": {"description": f"You keep the light. You once said: {line[10:]}"}}
    scripted = ScriptedJob(tmp_path)
    keys["cast"] = EDDA | {"characters": described}
    assert scripted.generate(**keys, recipes={"script": {"samples": 5}}).kept == 5
    [quoted] = scripted.table("lines").filter(text=line).to_dicts()
    assert (quoted["split"], quoted["held_out"]) == ("canon", False)


def test_one_that_the_users_recipe_has_in_its_code_is_not_held_out(tmp_path):
    keys, line = held_out_line(tmp_path)
    (tmp_path / "mine.py").write_text(READS_EVERYTHING.replace('= "\\n"', f'= {line!r} + "\\n"'))
    scripted = ScriptedJob(tmp_path)
    scripted.generate(**keys, recipes={"mine": {"use": "mine.py:reads"}})
    assert shown([line], *prompts(scripted.requests)) == [line]
    assert line not in texts_of(scripted.table("lines"), held_out=True)
