import json

import polars as pl
import pytest
import torch
import yaml

from rolecast.engine.datasets import importing
from rolecast.engine.store.output import Output
from rolecast.engine.training.dataset import tokenize_dataset
from rolecast.engine.training.loop import train_adapter
from rolecast.engine.training.record import read_record
from rolecast.engine.training.run import plan_training_runs
from rolecast.jobs import export, generate, judge, load_job
from rolecast.schemas import BadInput
from tests.support.generation import ScriptedJob, read_table
from tests.support.tiny_model import save_tiny_model
from tests.support.training import turns

BY_INSTRUCTION = "rolebench-eng/instruction-generalization"


def rolebench_row(role, question, *generated, **fields):
    return {"role": role, "question": question, "generated": list(generated)} | fields


ROLEBENCH_FILES = {
    "profiles-eng/desc.json": {"Mara": "You keep a lighthouse.", "Old Tom": "You mend nets."},
    "profiles-eng/scripts.json": {"Mara": "The Light", "Old Tom": "The Light"},
    "profiles-eng/profiles-eng-Mara.jsonl": [
        {"act_id": 2, "diag_id": 5, "role": "narrator", "content": "Night falls."},
        {"act_id": 2, "diag_id": 5, "role": "Old Tom", "content": "Is the lamp lit?"},
        {"act_id": 2, "diag_id": 5, "role": "Mara", "content": "It always is."},
    ],
    "instructions-eng/instructions-general.jsonl": [
        {"instruction": "Name a bird.", "answer": "A robin."},
        {"instruction": "Add two and two.", "answer": "Four."},
    ],
    "instructions-eng/role-specific-Mara.jsonl": [
        {"instruction": "Who lights the lamp?", "answer": "I do."},
        {"instruction": "How tall is the tower?", "answer": "Ninety steps."},
    ],
    f"{BY_INSTRUCTION}/general/train.jsonl": [
        rolebench_row("Mara", "Name a bird.", "The gull.", " A tern, then. ")
    ],
    f"{BY_INSTRUCTION}/general/test.jsonl": [
        rolebench_row("Mara", "Add two and two.", "Four lamps.", "Four, by my count.")
    ],
    f"{BY_INSTRUCTION}/general/rolegpt_baseline.jsonl": [
        rolebench_row("Mara", "Add two and two.", "Four lamps burn.", "Four!")
    ],
    f"{BY_INSTRUCTION}/role_specific/train.jsonl": [
        rolebench_row("Mara", "Who lights the lamp?", "I do.", type="script_based")
    ],
    f"{BY_INSTRUCTION}/role_specific/test.jsonl": [
        rolebench_row("Mara", "How tall is the tower?", "Ninety steps.", type="script_agnostic")
    ],
    "rolebench-eng/role-generalization/general/test.jsonl": [
        rolebench_row("Old Tom", "Name a bird.", "The shag.")
    ],
    "profiles-zh/desc.json": {"阿海": "你是渔夫。"},
    "profiles-zh/scripts.json": {"阿海": "海港"},
    "instructions-zh/instructions-general.jsonl": [
        {"instruction": "说一种鸟。", "answer": "麻雀。"}
    ],
    "rolebench-zh/general/train.jsonl": [rolebench_row("阿海", "说一种鸟。", "海鸥呗。")],
}


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        rows = [content] if name.endswith(".json") else content
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def run_import(folder, *datasets, **keys):
    """Run `generate` on a job that has only these data sets, and return the job file."""
    folder.mkdir(exist_ok=True)
    job = folder / "job.yaml"
    job.write_text(yaml.safe_dump({"output": "out", "datasets": list(datasets)} | keys))
    generate(job)
    return job


def chat_row(question, reply="Aye.", system="You are Dr. Vane, a surgeon.", **fields):
    return {"messages": turns(system, question, reply)} | fields


def test_rolebench_imported_then_exported_gives_the_same_files(tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "MAX_ROWS_IN_MEMORY", 2)
    write_files(tmp_path / "bench", ROLEBENCH_FILES)
    export(run_import(tmp_path, "bench"), "rolebench", tmp_path / "x")
    for name, content in ROLEBENCH_FILES.items():
        text = (tmp_path / "x" / name).read_text()
        if name.endswith(".json"):
            assert json.loads(text) == content
        else:
            assert sorted(map(json.loads, text.splitlines()), key=str) == sorted(content, key=str)


def test_rolebench_exported_then_imported_gives_the_same_samples(tmp_path):
    scripted = ScriptedJob(tmp_path / "a")
    recipes = {"role_gpt": {"samples": 8}, "context_instruct": {"samples": 8}}
    scripted.generate(
        recipes=recipes | {"script": {"samples": 2}}, splits={"test": 0.3, "unseen": ["Brine"]}
    )
    exported = export(tmp_path / "a/job.yaml", "rolebench", tmp_path / "x")
    assert list(exported.left_out.values()) == [6]
    run_import(tmp_path / "b", "../x")

    def comparable_samples(folder):
        samples = read_table(folder, "samples").filter(pl.col("recipe") != "script")
        return samples.sort("id").select(
            *("id", "character_id", "character", "work", "language", "recipe", "split"),
            *("references", "plain_answer", pl.col("messages").list.slice(1)),
            pl.col("meta").str.json_path_match("$.kind"),
        )

    assert set(comparable_samples(tmp_path / "a")["split"]) == {"train", "test", "unseen"}
    assert comparable_samples(tmp_path / "a").rows() == comparable_samples(tmp_path / "b").rows()
    first = read_table(tmp_path / "a", "characters")["description"]
    second = read_table(tmp_path / "b", "characters")["description"]
    assert sorted(first) == sorted(second)
    export(tmp_path / "b/job.yaml", "rolebench", tmp_path / "y")
    profiles = list((tmp_path / "x/profiles-eng").glob("*.jsonl"))
    assert len(profiles) == 3
    for path in profiles:
        assert path.read_text() == (tmp_path / "y/profiles-eng" / path.name).read_text()


def test_namesakes_stay_apart_through_rolebench(tmp_path):
    rows = [
        chat_row("Hm?", work, character="A/B", work=work, language="en") for work in ("Sea", "Sky")
    ]
    write_files(tmp_path, {"train.jsonl": rows})
    job = run_import(tmp_path, {"path": "train.jsonl", "recipe": "context_instruct"})
    export(job, "rolebench", tmp_path / "x")
    run_import(tmp_path / "b", "../x")
    assert read_table(tmp_path / "b", "samples")["id"].equals(read_table(tmp_path, "samples")["id"])


@pytest.mark.parametrize("format", ["messages", "sharegpt", "alpaca", "hf"])
@pytest.mark.slow
def test_a_chat_export_is_imported_unchanged(tmp_path, format):
    greeting = [*turns("You are Ann."), {"role": "assistant", "content": "Hello."}]
    rows = [{"messages": greeting + turns("", "Tea?", "Yes.")[1:]}, chat_row("Why?", split="dev")]
    write_files(tmp_path, {"chats.jsonl": rows})
    export(run_import(tmp_path, "chats.jsonl", splits={"test": 0}), format, tmp_path / "x")
    run_import(tmp_path / "b", "../x")
    first = read_table(tmp_path, "samples").drop("meta")
    second = read_table(tmp_path / "b", "samples").drop("meta")
    assert first.select("character", "split").rows() == [("Ann", "train"), ("Dr. Vane", "test")]
    assert first.equals(second)


def test_rows_that_cannot_be_used_become_rejects(tmp_path):
    tool = {"messages": [*turns("You are Dr. Vane", "Time?"), {"role": "tool", "content": "9"}]}
    tool["messages"].append({"role": "assistant", "content": "Nine."})
    train = [
        chat_row("Tea?"),
        chat_row("Tea?"),
        chat_row("Rum?", ""),
        tool,
        chat_row("Where is the saw kept?"),
    ]
    test = [chat_row("Where is the saw kept?", "Below.")]
    write_files(tmp_path, {"data/train.jsonl": train, "data/test.jsonl": test})
    run_import(tmp_path, "data")
    rejects = read_table(tmp_path, "rejects")
    assert rejects["reason"].to_list() == ["duplicate", "empty", "malformed", "test_leak"]
    assert rejects["detail"][0].startswith("train.jsonl:2: ")
    assert len(read_table(tmp_path, "samples")) == 2


def test_imported_rows_join_the_sources_character_and_its_split(tmp_path):
    write_files(
        tmp_path, {"own.jsonl": [{"instruction": "Any fish today?", "output": "Only boots."}]}
    )
    scripted = ScriptedJob(tmp_path)
    scripted.generate(
        datasets=[{"path": "own.jsonl", "character": "Brine", "split": "train"}],
        recipes={"role_gpt": {"samples": 1}},
        splits={"unseen": ["Brine"]},
    )
    brine = scripted.table("samples").filter(pl.col("character").str.contains("Brine"))
    assert sorted(brine["recipe"]) == ["imported", "role_gpt"]
    assert len(brine.select("character_id", "split", pl.col("messages").list.first()).unique()) == 1
    assert len(scripted.table("characters")) == 3


def test_an_output_on_s3_can_be_imported_into_and_exported(tmp_path, s3):
    write_files(tmp_path / "bench", ROLEBENCH_FILES)
    job = run_import(tmp_path, "bench", output=s3.url())
    assert export(job, "hf", tmp_path / "x").written == {"train": 3, "test": 2, "unseen": 1}


def test_only_the_named_characters_are_taken(tmp_path):
    write_files(tmp_path / "bench", ROLEBENCH_FILES)
    run_import(tmp_path, {"path": "bench/rolebench-eng", "characters": ["the light/old tom"]})
    assert read_table(tmp_path, "samples").select("character", "split").rows() == [
        ("Old Tom", "unseen")
    ]
    with pytest.raises(BadInput, match="did you mean 'Mara'"):
        run_import(tmp_path, {"path": "bench", "characters": ["Marra"]})


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        ("a.jsonl", {"text": "Hi"}, "a.jsonl:2: no conversation"),
        ("a.jsonl", {"instruction": "Hi", "output": "Ho"}, "a.jsonl:2: nothing says who"),
        ("a.jsonl", chat_row("Hi", split="holdout"), "a.jsonl:2: unknown split"),
        ("a.jsonl", chat_row("Hi", baselines={"teacher": "Ho"}), "a.jsonl:2: write `baselines`"),
        ("a.jsonl", chat_row("Hi", split="unseen"), "a.jsonl:2: Dr. Vane is held out .*a.jsonl:1"),
        ("general/test.jsonl", rolebench_row("Mara", "Hi", 3), "test.jsonl:2: 'generated' is not"),
    ],
)
def test_a_bad_row_is_reported_by_file_and_line(tmp_path, name, row, message):
    write_files(tmp_path, {name: [chat_row("Tea?") | rolebench_row("Mara", "Tea?", "Aye."), row]})
    with pytest.raises(BadInput, match=message):
        run_import(tmp_path, name)


@pytest.mark.slow
def test_a_job_with_no_sources_or_teacher_trains_and_judges(tmp_path):
    write_files(tmp_path / "bench", ROLEBENCH_FILES)
    save_tiny_model(tmp_path / "tiny")
    job = run_import(
        tmp_path,
        f"bench/{BY_INSTRUCTION}",
        students={"small": {"model": "tiny", "rank": 2, "epochs": 1, "held_out": 0}},
    )
    # The student is fitted in this process, and the baseline judged alone: Ray Train and two
    # local candidates would take most of a minute.
    output = Output.at(tmp_path / "out")
    [training_run] = plan_training_runs(output, "small", load_job(job).students["small"], seed=0)
    examples = tokenize_dataset(training_run, output.scratch / "examples")
    train_adapter(training_run, examples, torch.device("cpu"), lambda progress: False)
    assert read_record(training_run.folder).recipes == {"role_gpt": 1, "context_instruct": 1}
    judge(load_job(job, ["students={}"]))
    scores = read_table(tmp_path, "scores")
    assert set(scores["candidate"]) == {"rolegpt"}
    baseline = scores.filter(candidate="rolegpt").drop_nulls("value")
    assert sorted(baseline["value"]) == pytest.approx([0.5, 0.8])
    with pytest.raises(BadInput, match=r"judge\.model"):
        judge(load_job(job, ["students={}", "judge.interviews={}"]))


def test_the_folder_that_holds_the_job_names_no_split(tmp_path):
    files = {
        "chats.jsonl": [chat_row("Tea?")],
        "validation/more.jsonl": [chat_row("Is the mast sound?")],
    }
    folder = tmp_path / "test"
    write_files(folder, files)
    run_import(folder, *files, splits={"test": 0})
    rows = pl.read_parquet(folder / "out/samples").sort("split").select("split", "meta").rows()
    assert [(split, json.loads(meta)["imported"]) for split, meta in rows] == [
        ("test", "more.jsonl"),
        ("train", "chats.jsonl"),
    ]
