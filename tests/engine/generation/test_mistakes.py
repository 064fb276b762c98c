"""A user's mistake costs neither money nor files, and a stop loses nothing."""

import pytest

from rolecast.engine.recipes.instruction_pool import starter_instructions
from rolecast.engine.store.output import Output
from rolecast.engine.text.words import question_group
from rolecast.schemas import BadInput, StoppedEarly
from tests.support.generation import ScriptedJob

TEX = {"names": ["Tex"]}
FEW = {"role_gpt": {"samples": 3, "references": 1}}


@pytest.mark.parametrize(
    ("template", "recipe", "source", "message"),
    [
        ("role_gpt", "role_gpt", "\n{{ character.nmae }}", r"role_gpt\.en\.jinja:2: .*nmae"),
        ("student", "role_gpt", "{{ character.name + 1 }}", r"student\.en\.jinja:1"),
        ("instructions", "role_gpt", "", "empty prompt"),
        ("profile", "role_gpt", "{% call turn('usr') %}Hi{% endcall %}", "not 'usr'"),
        ("description_questions", "context_instruct", "{{ nobody }}", "nobody"),
        ("plot_answer", "plot_questions", "{{ plot.where }}", "where"),
        ("student_scene", "experiences", "{{ scene.where }}", "where"),
    ],
)
@pytest.mark.slow
def test_a_broken_template_buys_nothing(tmp_path, template, recipe, source, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / f"mine/{template}.en.jinja").write_text(source)
    scripted = ScriptedJob(tmp_path)
    with pytest.raises(BadInput, match=message):
        scripted.generate(cast=TEX, prompts="mine", recipes={recipe: {}})
    assert not scripted.requests


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("yield options.occasions", r"mine\.py:3: in f: AttributeError"),
        ("yield 'Hello'", "Candidate or Batch, not str"),
        ("yield Candidate(1, 'Who?', 'Me.')", r"mine\.py:3: .* must be text"),
        ("yield Candidate('a', 'Who?', 'Me.', meta={'set': {1}})", r"mine\.py:3: .*JSON"),
        ("yield Candidate('a', 'Who?', lambda attempt: None)", "with None"),
        ("yield Batch('a', 0, None)", "most must be"),
    ],
)
def test_a_broken_recipe_buys_nothing(tmp_path, body, message):
    head = "from rolecast.engine.recipes.interface import Batch, Candidate"
    (tmp_path / "mine.py").write_text(f"{head}\nasync def f(role, options, teacher):\n    {body}")
    scripted = ScriptedJob(tmp_path)
    with pytest.raises(BadInput, match=message):
        scripted.generate(cast=TEX, recipes={"own": {"use": "mine.py:f"}})
    assert not scripted.requests


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def f(draft):\n    return draft.answer", r"mine\.py:2: in f: AttributeError"),
        ("def f(draft):\n    return True", "returned True"),
        ("def f(question, reply):\n    pass", r"must take the arguments \(draft\)"),
    ],
)
def test_a_broken_filter_buys_nothing(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    scripted = ScriptedJob(tmp_path)
    with pytest.raises(BadInput, match=message):
        scripted.generate(cast=TEX, recipes=FEW, filters={"custom": ["mine.py:f"]})
    assert not scripted.requests


def test_a_dry_run_leaves_no_trace(tmp_path):
    (tmp_path / "mine.py").write_text("def f(draft):\n    pass")
    names = "role_gpt context_instruct plot_questions experiences protective personality script"
    recipes = {name: {"samples": 1} for name in names.split()}
    ScriptedJob(tmp_path).generate(cast=TEX, recipes=recipes, filters={"custom": ["mine.py:f"]})
    stored = [path for path in tmp_path.glob("out/**/*") if path.is_file()]
    assert not any(b"made-up reply" in path.read_bytes() for path in stored)


@pytest.mark.parametrize("own", ["characters/tex.png", "samples/part-00000.parquet", "lines"])
def test_the_users_own_files_in_a_tables_place_are_not_deleted(tmp_path, own):
    path = tmp_path / "out" / own
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    scripted = ScriptedJob(tmp_path)
    with pytest.raises(BadInput, match="did not write this"):
        scripted.generate(cast=TEX, recipes=FEW)
    assert path.read_text() == "mine"
    assert not scripted.requests


def test_a_job_that_asks_for_nothing_does_not_empty_the_tables(tmp_path):
    with pytest.raises(BadInput, match="asks for no samples"):
        ScriptedJob(tmp_path).generate(recipes={})


def test_a_stopped_run_neither_empties_nor_shrinks_a_table(tmp_path):
    scripted, stop = ScriptedJob(tmp_path), StoppedEarly("no credit")
    scripted.generate(recipes=FEW)
    with pytest.raises(StoppedEarly, match="still stand"):
        scripted.generate(stopped=stop, recipes=FEW, teacher={"model": "another"})
    assert len(scripted.table("samples")) == 9
    cast = {"characters": {"Tex": {"description": "You are somebody else."}}}
    with pytest.raises(StoppedEarly, match="still stand"):
        scripted.generate(stopped=stop, recipes=FEW, cast=cast)
    assert len(scripted.table("samples")) == 9
    assert len(scripted.table("unfinished/samples")) == 6


def test_one_failed_profile_does_not_fail_the_second_run(tmp_path):
    def respond(request):
        return "No." if request.schema and "Tex" in request.messages[-1]["content"][:80] else None

    scripted = ScriptedJob(tmp_path, respond)
    assert [scripted.generate(recipes=FEW).kept for _ in range(2)] == [6, 6]


def test_a_gap_in_the_pool_is_filled_before_what_follows_it_is_used(tmp_path):
    starter = starter_instructions(Output.at(tmp_path / "out"), "en")
    spurned = {question_group(each.text) for n, each in enumerate(starter) if n % 3}

    def respond(request):
        # The pool grows as if its new instructions would be refused as often, so it has slack.
        refused = request.slot in spurned
        return "I'm sorry, but I can't help with that request." if refused else None

    job = {"cast": TEX, "recipes": {"role_gpt": {"samples": 87, "references": 1, "tries": 1}}}
    scripted = ScriptedJob(tmp_path, respond)
    scripted.generate(**job)
    unbroken = scripted.table("samples")
    # What a kill leaves when the pool's first call is the slowest.
    segment = min(tmp_path.glob("out/journal/pool-en/instructions/*.jsonl"))
    lines = segment.read_bytes().splitlines(keepends=True)
    records = [line for line in lines if line.startswith(b"{")]
    segment.write_bytes(b"".join(records[:1] + records[2:]))
    scripted.generate(**job)
    assert scripted.table("samples").equals(unbroken)
    assert scripted.replay().finished


def test_a_test_question_is_not_trained_on_within_one_recipe(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from rolecast.engine.recipes.interface import Candidate\n"
        "async def f(role, options, teacher):\n"
        "    for n in range(20):\n"
        "        yield Candidate(str(n), 'Who are you?', f'Tex {n}.', str(n), distinct=True)\n"
    )
    summary = ScriptedJob(tmp_path).generate(
        cast=TEX, recipes={"own": {"use": "mine.py:f"}}, splits={"test": 0.5}
    )
    assert set(summary.by_split) == {"test"}


def test_a_missing_file_of_the_judges_is_named_before_any_sample_is_bought(tmp_path):
    scripted = ScriptedJob(tmp_path)
    with pytest.raises(BadInput, match=r"motives\.jsonl"):
        scripted.generate(judge={"motivation": {"file": "motives.jsonl"}})
    assert not scripted.requests
