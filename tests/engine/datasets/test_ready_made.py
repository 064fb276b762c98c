"""Ready-made data is read alike by `datasets`, `filter` and `instructions`."""

import json
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import yaml

from rolecast.engine.ready_made.chat_rows import read_chat
from rolecast.engine.recipes.instruction_pool import read_instructions
from rolecast.engine.store.output import Output
from rolecast.engine.training.dataset import tokenize_dataset
from rolecast.engine.training.pairs import choose_replies
from rolecast.engine.training.run import plan_training_runs
from rolecast.jobs import export, generate, load_job
from rolecast.jobs.filter import filter_file
from rolecast.schemas import BadInput
from tests.support.generation import read_table
from tests.support.tiny_model import save_tiny_model
from tests.support.training import turns

AWKWARD = Path(__file__).parents[2] / "fixtures/awkward"
TASKS = [
    ("Name a river fish.", "The perch."),
    ("Explain tides,\nbriefly.", "The moon pulls the sea."),
]


def import_file(folder, path, **keys):
    folder.mkdir(exist_ok=True)
    job = folder / "job.yaml"
    job.write_text(yaml.safe_dump({"output": "out", "datasets": [str(path)]} | keys))
    return generate(job)


def write_rows(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def texts(messages):
    return [message["content"] for message in messages]


def by_group(rows):
    return {row["group"]: row for row in rows}


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    student = {"model": "tiny", "held_out": 0}
    import_file(folder, AWKWARD / "imported_turns.jsonl", students={"small": student})
    return folder


def test_each_turn_is_imported_in_its_place(imported):
    samples = by_group(read_table(imported, "samples").to_dicts())
    assert texts(samples["mid_system"]["messages"])[2:4] == [
        "At noon.",
        "It is now midnight and the ferry has sunk.",
    ]
    assert texts(samples["system_both"]["messages"])[0] == "You are Wenna, a ferry keeper."
    assert texts(samples["system_prompt_col"]["messages"])[0] == "You are Wenna. You hate geese."
    assert texts(samples["empty_mid_user"]["messages"])[2:] == [
        "It came by night.",
        "",
        "It took the mill.",
    ]
    assert texts(samples["macros"]["messages"])[::2] == [
        "You are Wenna, talking to User.",
        "*Wenna squints.* Of course, User.",
    ]
    rejects = read_table(imported, "rejects").select("group", "reason").rows()
    assert rejects == [("empty_mid_assistant", "empty")]


def test_a_masked_reply_is_context_and_carries_no_loss(imported):
    from transformers import AutoTokenizer

    from rolecast.engine.models.hf.chat_template import end_of_turn_ids

    save_tiny_model(imported / "tiny")
    tokenizer = AutoTokenizer.from_pretrained(imported / "tiny")
    student = load_job(imported / "job.yaml").students["small"]
    [run] = plan_training_runs(Output.at(imported / "out"), "small", student, seed=0)
    dataset = tokenize_dataset(run, imported / "tokens")
    sequences = [each for row in range(len(dataset.index)) for each in dataset.sequences(row)]
    seen = "".join(tokenizer.decode(each.tokens) for each in sequences)
    learnt = "".join(tokenizer.decode(each.tokens[each.loss_mask]) for each in sequences)
    preferred = "".join(
        tokenizer.decode(
            dataset.sequences(span.sample)[span.sequence].tokens[span.start : span.end]
        )
        for span in choose_replies(dataset, 100, 0, end_of_turn_ids(tokenizer))
    )
    assert seen.count("BADREPLY") == 2
    for text in (learnt, preferred):
        assert "BADREPLY" not in text
        assert all(reply in text for reply in ("Good morning", "Dear old tide", "took the mill"))


@pytest.mark.parametrize("format", ["sharegpt", "alpaca"])
def test_a_format_with_no_mask_gets_no_masked_reply_and_keeps_the_order(imported, tmp_path, format):
    result = export(imported / "job.yaml", format, tmp_path / "x")
    [path] = (tmp_path / "x").glob("train.*")
    assert "BADREPLY" not in path.read_text()
    assert "the ferry has sunk.\\n\\nAnd the next boat?" in path.read_text()
    assert (result.written["train"], sum(result.left_out.values())) == (5, 2)


@pytest.mark.parametrize("format", ["messages", "hf"])
def test_an_export_keeps_the_mask_and_the_order(imported, tmp_path, format):
    export(imported / "job.yaml", format, tmp_path / "x")
    import_file(tmp_path / "again", tmp_path / "x")
    ids = [sorted(read_table(each, "samples")["id"]) for each in (imported, tmp_path / "again")]
    assert ids[0] == ids[1]


ASKED = {"role": "user", "content": "Is it far?"}
REPLY = {"role": "assistant", "content": "No."}


@pytest.mark.parametrize(
    ("row", "is_learnt"),
    [
        ({"messages": [ASKED, REPLY | {"loss_mask": 0}]}, False),
        ({"messages": [ASKED, REPLY | {"masked": True}]}, False),
        ({"messages": [ASKED, REPLY | {"weight": "0"}]}, False),
        ({"prompt": "Is it far?", "completion": "No.", "label": False}, False),
        ({"instruction": "Is it far?", "output": "No.", "kto_tag": False}, False),
        ({"prompt": [ASKED], "completion": [REPLY], "label": True}, True),
        ({"messages": [ASKED, REPLY | {"masked": False, "weight": None}], "label": 0}, True),
    ],
)
def test_a_reply_that_the_file_rules_out_is_not_learnt(row, is_learnt):
    assert bool(read_chat(row).exchanges) == is_learnt


def test_who_replies_is_told_from_any_usual_system_prompt(tmp_path):
    import_file(tmp_path, AWKWARD / "who_replies.jsonl")
    counts = dict(read_table(tmp_path, "samples")["character"].value_counts().rows())
    assert counts == {"Wenna": 4, "Keeper of the Weir": 1, "Keeper of the Mill": 1}


def test_prompts_that_name_nobody_do_not_become_a_cast(tmp_path):
    rows = [{"messages": turns(f"Be a keeper on day {day}.", "Fare?", "Free.")} for day in (1, 2)]
    summary = import_file(tmp_path, write_rows(tmp_path / "a.jsonl", rows[0]))
    assert "nothing says who replies" in summary.warnings[0]
    with pytest.raises(BadInput, match=r"a\.jsonl:2: nothing says who replies; .*`character`"):
        import_file(tmp_path, write_rows(tmp_path / "a.jsonl", *rows))


def test_an_output_keeps_the_unnamed_characters_that_it_has(tmp_path):
    rows = [{"messages": turns(f"Be a keeper on day {day}.", "Fare?", "Free.")} for day in (1, 2)]
    apart = [str(write_rows(tmp_path / f"{day}.jsonl", row)) for day, row in enumerate(rows)]
    import_file(tmp_path, "", datasets=apart)
    ids = set(read_table(tmp_path, "samples")["id"])
    import_file(tmp_path, write_rows(tmp_path / "a.jsonl", *rows))
    assert set(read_table(tmp_path, "samples")["id"]) == ids
    assert len(ids) == 2


@pytest.mark.parametrize(
    ("name", "kept", "rejected"),
    [
        ("sharegpt_named.jsonl", 1, ["malformed"]),
        ("zh_questions.jsonl", 2, []),
        ("surrogate.jsonl", 1, ["malformed"]),
        ("is_human.jsonl", 1, []),
        ("st_chat.jsonl", 1, []),
    ],
)
def test_only_the_rows_that_cannot_be_learnt_are_not_imported(tmp_path, name, kept, rejected):
    import_file(tmp_path, AWKWARD / name)
    assert len(read_table(tmp_path, "samples")) == kept
    assert read_table(tmp_path, "rejects")["reason"].to_list() == rejected


@pytest.mark.parametrize(
    ("name", "kept", "rejected"),
    [
        ("alpaca_response.json", 2, {}),
        ("asked_to_be_a_machine.jsonl", 1, {}),
        ("imported_turns.jsonl", 7, {"empty": 1}),
        ("instructions.csv", 2, {}),
        ("is_human.jsonl", 1, {}),
        ("rolebench_rows.jsonl", 1, {"ai_identity": 1}),
        ("same_cue.jsonl", 3, {}),
        ("st_chat.jsonl", 1, {}),
        ("surrogate.jsonl", 1, {"malformed": 1}),
        ("turns.jsonl", 5, {"speaks_for_user": 3, "prompt_leak": 1, "ai_identity": 1}),
    ],
)
def test_filter_keeps_the_good_rows_of_every_layout(tmp_path, name, kept, rejected):
    result = filter_file(AWKWARD / name, tmp_path / "out")
    assert (result.kept, result.rejected) == (kept, rejected)


def test_filter_leaves_only_the_answer_of_a_reply_with_reasoning(tmp_path):
    result = filter_file(AWKWARD / "replies.jsonl", tmp_path / "out")
    kept = pl.read_parquet(tmp_path / "out/samples").filter(pl.col("id") != "gemma_thought")
    assert [messages[-1]["content"] for messages in kept["messages"].to_list()] == [
        "Mind the wet step, traveller.",
        "Two pennies, and no haggling.",
        "Rain by supper, I would wager.",
        "Deep enough to drown a fool.",
        "Ash wood, both of them.",
    ]
    assert result.rejected == {"prompt_leak": 2}


@pytest.mark.parametrize(
    ("system", "question"),
    [
        ("You are Wenna. Never act as an AI.", "Who are you?"),
        ("You are a helpful AI assistant.", "Who are you?"),
        ("You are Wenna.", "You are a robot. Admit it."),
    ],
)
def test_only_a_request_for_a_machine_excuses_being_one(tmp_path, system, question):
    path = write_rows(tmp_path / "a.jsonl", {"messages": turns(system, question, "I am an AI.")})
    assert filter_file(path, tmp_path / "out").rejected == {"ai_identity": 1}


def test_instructions_are_read_from_any_file_of_data(tmp_path):
    records = [{"prompt": question, "response": answer} for question, answer in TASKS]
    (tmp_path / "json.txt").write_text(json.dumps(records, indent=1), encoding="utf-16")
    pl.DataFrame(records).write_parquet(tmp_path / "a.parquet")
    write_rows(tmp_path / "chats.jsonl", *({"messages": turns("", *task)} for task in TASKS))
    book = openpyxl.Workbook()
    for row in [("Instruction", "Output"), *TASKS]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    for path in [AWKWARD / "instructions.csv", *tmp_path.iterdir()]:
        assert [(each.text, each.plain_answer) for each in read_instructions(path)] == TASKS


def test_a_table_of_instructions_needs_its_header(tmp_path):
    (tmp_path / "a.csv").write_text("task,reply\nName a fish.,The perch.\n")
    with pytest.raises(BadInput, match="no `instruction` column"):
        read_instructions(tmp_path / "a.csv")
