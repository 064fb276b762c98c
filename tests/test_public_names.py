"""Every name that a release's manual showed is still there.

The names are written out, so that a rename fails here. Add new ones, and never take one away.
"""

import inspect
import json
import re
import sys
import typing
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import polars as pl
import pytest

from rolecast import jobs, schemas
from rolecast.engine.stopping import default_signals
from tests.support.fake_provider import FakeProvider

SOURCE = Path(__file__).parent / "fixtures" / "format-1" / "lamp.jsonl"

# The arguments that can be given by position, in order, and those that are given by keyword.
FUNCTIONS = {
    "cast": ("sources output overrides", ""),
    "chat": ("job character student", ""),
    "demo": ("folder", ""),
    "diff": ("job before after", ""),
    "export": ("job format output", "student character dtype"),
    "filter_file": ("path output", "filters job"),
    "generate": ("job", "preview redraft"),
    "init": ("sources path", ""),
    "judge": ("job", ""),
    "load_job": ("job overrides", ""),
    "plan": ("job", ""),
    "ratings": ("job files", ""),
    "report": ("job", "preview"),
    "run": ("job", ""),
    "sheets": ("job output", "raters questions audit"),
    "status": ("job", ""),
    "submit": ("job stage", "address options shared detach attach stop"),
    "train": ("job", "students"),
}

# By function. After a dot stands a field of its result, or the items of that field.
RESULT_FIELDS = {
    "cast": "speakers chosen lines files",
    "cast.files": "path format encoding speech_share notes",
    "demo": "generated training summary report",
    "diff": """before after added removed changed unchanged changed_by rejected answers_rejected
        by_character causes samples""",
    "export": "format path written left_out remarks",
    "filter_file": "output kept cleaned rejected",
    "generate": """samples characters kept by_recipe by_split rejects requests usd shortfalls
        warnings""",
    "judge": """format partial questions rouge warnings characters candidates answers figures
        differences judge evaluations run samples_run""",
    "judge.answers": "answered truncated failed mean_words mean_prompt_tokens",
    "judge.candidates": "role source opponent sampling retrieval weights",
    "judge.differences": """candidate opponent split recipe character_id metric mean low high n
        groups of""",
    "judge.evaluations": "candidate split metric scored failed",
    "judge.figures": """candidate opponent split recipe character_id metric mean low high n
        groups of""",
    "judge.judge": "agreement own_line standing",
    "plan": "total steps spent_usd budget_usd",
    "ratings": "format raters answered blank wins audit agreement warnings weights",
    "run": "generated training summary report",
    "status": "output running replies usd counted_usd budget_usd rows students batches",
    "status.batches": "batch_id model requests reserved_usd submitted",
    "submit": "id exit_code",
    "train": "trained",
    "train.trained": "name folder reused record",
    "train.trained.record": "format settings counts steps epochs",
    "train.trained.record.counts": "too_long no_reply refused",
}

IMPORT_PATHS = {
    "rolecast.engine.filters.draft": "Draft",
    "rolecast.engine.recipes.interface": "Batch Candidate",
    "rolecast.jobs.filter": "Filters filter_file",
    "rolecast.schemas.records": "Rejection",
}

# In the order in which their constructors take them.
RECORD_FIELDS = {
    "rolecast.engine.filters.draft:Draft": "character recipe question reply prompt examples",
    "rolecast.engine.recipes.interface:Batch": "slot most fetch",
    "rolecast.engine.recipes.interface:Candidate": """slot question answer group references
        plain_answer evidence meta""",
    "rolecast.schemas:Character": """character_id name work language aliases speeches description
        catchphrases machine""",
    "rolecast.schemas:Line": "line_id work scene position speaker text file file_line",
    "rolecast.schemas:Rejection": "reason detail",
}

COMMANDS = {
    "cast": "--json --output --set",
    "chat": "--character --student --set",
    "demo": "--set",
    "diff": "--json --set",
    "export": "--format --output --student --character --dtype --set",
    "filter": "--output --job",
    "generate": "--preview --redraft --set",
    "init": "--job",
    "judge": "--set",
    "plan": "--json --set",
    "ratings": "--json --set",
    "report": "--preview --set",
    "run": "--set",
    "sheets": "--output --raters --questions --audit --set",
    "status": "--json --set",
    "submit": "--address --shared --detach --attach --stop --set",
    "train": "--student --set",
}

MODEL_KEYS = """kind model revision context sampling extra_body concurrency base_url api_key_env
    timeout rpm tpm price batch server adapter gpus replicas dtype trust_remote_code"""
SAMPLING_KEYS = "max_tokens temperature top_p top_k repetition_penalty extra_body"
RECIPE_KEYS = "samples tries patience teacher sampling"
# By section. `*` stands for an item of a list, or for a name that the user chooses.
JOB_KEYS = {
    "": """output sources datasets teacher seed workers budget_usd cast splits recipes prompts
        filters exclude students judge""",
    "sources.*": "path work format encoding columns",
    "sources.*.columns": "speaker text work scene",
    "datasets.*": "path format characters split character work recipe",
    "teacher": MODEL_KEYS,
    "teacher.batch": "rounds then",
    "teacher.price": "input output",
    "teacher.sampling": SAMPLING_KEYS,
    "teacher.server": "preset executable command args env health start_timeout",
    "cast": "min_speeches names top attribution characters",
    "cast.characters.*": "aliases description catchphrases machine language weight",
    "splits": "test unseen",
    "recipes": "role_gpt context_instruct plot_questions experiences protective personality script",
    "recipes.*": f"{RECIPE_KEYS} use",
    "recipes.context_instruct": f"{RECIPE_KEYS} script_share questions segment_words",
    "recipes.experiences": f"{RECIPE_KEYS} rounds words scenes segment_words",
    "recipes.personality": f"""{RECIPE_KEYS} scales items conversation_share turns examples review
        labels""",
    "recipes.plot_questions": f"{RECIPE_KEYS} source segment_words review examples exchanges",
    "recipes.plot_questions.exchanges.*.*": "question answer",
    "recipes.protective": f"{RECIPE_KEYS} rounds topics review",
    "recipes.role_gpt": f"""{RECIPE_KEYS} instructions shuffle examples references prompting
        show_plain_answer""",
    "recipes.role_gpt.sampling": SAMPLING_KEYS,
    "recipes.role_gpt.teacher": MODEL_KEYS,
    "recipes.script": RECIPE_KEYS,
    "filters": "similarity blocklist off custom review",
    "filters.review": "model questions policy",
    "filters.review.model": MODEL_KEYS,
    "students.*": """model revision trust_remote_code preset recipes characters per_character
        balance_languages thoughts retrieval held_out max_length method rank alpha target_modules
        epochs batch_size learning_rate schedule warmup weight_decay dtype workers gpus
        tokens_per_pass gradient_checkpointing checkpoint_seconds""",
    "students.*.retrieval": "examples keep_instruction",
    "judge": """model candidates include_teacher sampling questions rouge sample checks criteria
        mode opponent interviews personality motivation""",
    "judge.candidates.*": f"{MODEL_KEYS} retrieval answers",
    "judge.candidates.*.retrieval": "examples keep_instruction",
    "judge.interviews": "file questions conversations rounds interviewer",
    "judge.interviews.interviewer": MODEL_KEYS,
    "judge.model": MODEL_KEYS,
    "judge.motivation": "file questions",
    "judge.personality": "labels items questions turns",
    "judge.rouge": "measure reference",
    "judge.sampling": SAMPLING_KEYS,
}

SAMPLE_COLUMNS = """id character_id character work language recipe teacher split group slot attempt
    messages references plain_answer evidence meta"""
COLUMNS = {
    "characters": """character_id name work language aliases speeches description catchphrases
        machine""",
    "lines": "line_id work scene position speaker text file file_line",
    "rejects": f"{SAMPLE_COLUMNS} reason detail",
    "samples": SAMPLE_COLUMNS,
    "scores": """sample_id character_id recipe split group candidate reply metric dimension judge
        opponent order value error words truncated explanation prompt_tokens""",
}

TEMPLATES = """attribution description_questions experience instructions interview_questions
    interview_rating interview_topics interviewer judge motivation motivation_question personality
    personality_rating personality_review personality_statement plot plot_answer plot_questions
    plot_review profile protective protective_era protective_presses protective_reply
    protective_review protective_topics reminder review role_gpt role_gpt_few_shot
    role_gpt_plain_answer scenes script_questions student student_scene"""

USER_JOB = """
output: out
sources: [{source}]
teacher: {{model: fake, base_url: "{url}"}}
workers: 1
prompts: prompts
cast:
  names: [Edda]
  characters:
    Edda: {{description: You keep the lamp., catchphrases: [Mind the steps], machine: false}}
splits: {{test: 0}}
recipes:
  toasts: {{use: "mine.py:toasts", samples: 3, occasions: [a funeral, a wedding]}}
filters:
  custom: ["mine.py:no_funerals"]
"""

USER_TEMPLATES = {
    "question.en.jinja": "Raise a toast to {{ occasion }}.",
    "toast.en.jinja": """
{% call turn("system") %}
{{ character.name }}|{{ language }}|{{ traditional }}|{{ write_in or "" }}|{{ foreign_lines }}
{% endcall %}
{% call turn("user") %}{{ question }}{% endcall %}
""",
}

USER_CODE = """
import json
from functools import partial

from pydantic import BaseModel

from rolecast.engine.filters.draft import Draft
from rolecast.engine.recipes.interface import Batch, Candidate
from rolecast.schemas import Rejection


class Toast(BaseModel):
    question: str
    answer: str


async def toasts(role, options, teacher):
    async def answer(messages, attempt):
        return await teacher.ask(messages, slot="text", attempt=attempt, max_tokens=101)

    async def fetch(attempt):
        messages = role.messages("toast", question="Propose some more.")
        first = await teacher.ask_json(messages, Toast, slot="one", attempt=attempt, max_tokens=102)
        rest = await teacher.ask_list(
            messages, Toast, most=1, slot="list", attempt=attempt, max_tokens=103
        )
        return [Candidate(toast.question, toast.question, toast.answer) for toast in [first, *rest]]

    for occasion in options.occasions:
        question = role.text("question", occasion=occasion)
        yield Candidate(
            slot=occasion,
            question=question,
            answer=partial(answer, role.messages("toast", question=question)),
            group="occasions",
            references=1,
            plain_answer="Cheers.",
            evidence=[line.line_id for line in role.script],
            meta={
                "name": role.character.name,
                "draw": role.draw("toast", occasion),
                "split": role.split("occasions"),
            },
        )
    yield Batch(slot="more", most=2, fetch=fetch)


def no_funerals(draft: Draft):
    if "funeral" not in draft.question:
        return None
    character = draft.character
    seen = [character.name, character.work, character.language, character.description]
    seen += [character.catchphrases, character.machine]
    seen += [draft.recipe, bool(draft.reply), draft.prompt, draft.examples]
    return Rejection(reason="gloomy", detail=json.dumps(seen))
"""


def missing(names, present):
    return [name for name in names.split() if name not in present]


def result_type(path):
    """The class of a function's result, or of a field in it, without `list[...]` or `| None`."""
    function, *fields = path.split(".")
    annotation = typing.get_type_hints(getattr(jobs, function))["return"]
    for field in fields:
        annotation = typing.get_type_hints(annotation)[field]
        annotation = next(iter(typing.get_args(annotation)), annotation)
    return annotation


def job_keys(schema, path, definitions):
    """The keys that a JSON schema names under a path, in any of its alternatives."""
    if not isinstance(schema, dict):
        return set()
    if "$ref" in schema:
        return job_keys(definitions[schema["$ref"].rpartition("/")[2]], path, definitions)
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        return {key for option in alternatives for key in job_keys(option, path, definitions)}
    if not path:
        return set(schema.get("properties", {}))
    if path[0] == "*":
        child = schema.get("items") or schema.get("additionalProperties")
        child = child or next(iter(schema.get("patternProperties", {}).values()), None)
    else:
        child = schema.get("properties", {}).get(path[0])
    return job_keys(child, path[1:], definitions)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_keeps_its_name_and_arguments(name):
    assert name in jobs.__all__
    positional, keywords = FUNCTIONS[name]
    parameters = inspect.signature(getattr(jobs, name)).parameters
    by_position = [
        parameter.name
        for parameter in parameters.values()
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    ]
    assert by_position[: len(positional.split())] == positional.split()
    assert missing(keywords, parameters) == []


@pytest.mark.parametrize("path", RESULT_FIELDS)
def test_a_result_keeps_its_fields(path):
    result = result_type(path)
    assert missing(RESULT_FIELDS[path], {*typing.get_type_hints(result), *dir(result)}) == []


def test_a_run_holds_the_result_of_each_stage():
    assert result_type("run.generated") is result_type("generate")
    assert result_type("run.training") is result_type("train")
    assert result_type("run.summary") is result_type("judge")


def test_the_schemas_keep_their_names():
    names = "TABLES BadInput Character Job Line Message Rejection StoppedEarly"
    assert missing(names, schemas.__all__) == []
    assert missing(names, dir(schemas)) == []
    assert missing("role content", typing.get_type_hints(schemas.Message)) == []
    assert schemas.StoppedEarly("The budget is spent.", result=7).result == 7


@pytest.mark.parametrize("module", IMPORT_PATHS)
def test_an_import_path_stays(module):
    assert missing(IMPORT_PATHS[module], dir(import_module(module))) == []


@pytest.mark.parametrize("record", RECORD_FIELDS)
def test_a_record_keeps_its_fields_in_order(record):
    module, name = record.split(":")
    fields = RECORD_FIELDS[record].split()
    parameters = inspect.signature(getattr(import_module(module), name)).parameters
    assert list(parameters)[: len(fields)] == fields


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_keeps_its_name_and_flags(command, monkeypatch, capsys):
    main = entry_points(group="console_scripts")["rolecast"].load()
    monkeypatch.setattr(sys, "argv", ["rolecast", command, "--help"])
    # The entry point leaves the signals ignored, since its process is about to end.
    with default_signals(), pytest.raises(SystemExit) as exited:
        main()
    assert exited.value.code == 0
    flags = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", capsys.readouterr().out, re.MULTILINE)
    assert missing(COMMANDS[command], flags) == []


def test_the_job_file_keeps_its_keys():
    schema = schemas.Job.model_json_schema()
    for section, keys in JOB_KEYS.items():
        path = section.split(".") if section else []
        assert missing(keys, job_keys(schema, path, schema["$defs"])) == [], section


@pytest.mark.parametrize("table", COLUMNS)
def test_a_table_keeps_its_columns(table):
    assert missing(COLUMNS[table], schemas.TABLES[table].names) == []
    assert b"rolecast.format" in schemas.TABLES[table].metadata


@pytest.fixture(scope="module")
def provider():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture(scope="module")
def output(tmp_path_factory, provider, ray_cluster):
    """One real run of a user's recipe, filter and templates, which use every documented member."""
    folder = tmp_path_factory.mktemp("job")
    job_text = USER_JOB.format(source=json.dumps(str(SOURCE)), url=provider.url)
    (folder / "job.yaml").write_text(job_text)
    (folder / "mine.py").write_text(USER_CODE)
    (folder / "prompts").mkdir()
    for name, text in USER_TEMPLATES.items():
        (folder / "prompts" / name).write_text(text)
    assert jobs.generate(folder / "job.yaml").by_recipe == {"toasts": 3}
    return folder / "out"


def test_a_recipe_is_given_the_role_and_its_options(output):
    [sample] = pl.read_parquet(output / "samples").filter(slot="a wedding").to_dicts()
    assert sample["messages"][1] == {"role": "user", "content": "Raise a toast to a wedding."}
    assert sample["group"] == "occasions"
    assert sample["plain_answer"] == "Cheers."
    assert sample["evidence"] == pl.read_parquet(output / "lines")["line_id"].to_list()
    meta = json.loads(sample["meta"])
    assert meta["name"] == "Edda"
    assert meta["split"] == "train"
    assert 0 <= meta["draw"] < 1


def test_a_recipe_can_ask_the_teacher_in_three_ways(output, provider):
    assert {body["max_tokens"] for body in provider.requests} == {
        101,
        102,
        103,
    }  # One cap for each.


def test_a_filter_is_given_a_draft_and_returns_a_rejection(output):
    rejects = pl.read_parquet(output / "rejects")
    assert set(rejects["reason"]) == {"gloomy"}
    seen = json.loads(rejects["detail"][0])
    assert seen[:6] == ["Edda", "Lamp", "en", "You keep the lamp.", ["Mind the steps"], False]
    assert seen[6:] == ["toasts", True, "", []]


def test_a_template_is_given_turn_and_the_common_values(output, provider):
    for body in provider.requests:
        assert [message["role"] for message in body["messages"]] == ["system", "user"]
        assert body["messages"][0]["content"].startswith("Edda|en|False||[]")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_templates_keep_their_names(output, language):
    pinned = (output / "pins" / "prompts").glob(f"*.{language}.jinja")
    assert missing(TEMPLATES, [path.name.partition(".")[0] for path in pinned]) == []
