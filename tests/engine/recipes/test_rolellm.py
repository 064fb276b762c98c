"""What RoleLLM's two recipes ask of the teacher, and what they do with its replies."""

import json

import polars as pl
import pytest

from rolecast.schemas import BadInput
from rolecast.schemas.requests import Reply
from tests.support.generation import ScriptedJob

TEX = {"names": ["Tex"], "characters": {"Tex": {"description": "You are a cowboy who cooks."}}}
HORSE = {"instruction": "Tell me about a horse.", "input": "Be brief.", "output": "It has hooves."}


def role_gpt(scripted, instructions=(HORSE,), test=0, name="mine.jsonl", **options):
    lines = [each if isinstance(each, str) else json.dumps(each) for each in instructions]
    (scripted.folder / name).write_text("\n".join(lines))
    recipe = {"samples": len(instructions), "instructions": name} | options
    job = {"cast": TEX, "splits": {"test": test}, "sources": ["play.txt"]}
    return scripted.generate(**job, recipes={"role_gpt": recipe})


def test_the_teacher_sees_retrieved_turns_and_the_student_does_not(tmp_path):
    scripted = ScriptedJob(tmp_path)
    role_gpt(scripted, examples=2)
    (request,) = scripted.asked("about a horse")
    roles = [turn["role"] for turn in request.messages]
    assert roles == ["system", "user", "assistant", "user", "assistant", "user"]
    assert "horse" in str(request.messages[1:-1])
    assert "hooves" not in str(request.messages)
    sample = scripted.table("samples").row(0, named=True)
    assert [turn["role"] for turn in sample["messages"]] == ["system", "user", "assistant"]
    assert sample["messages"][1]["content"] == "Tell me about a horse.\n\nBe brief."
    assert "cowboy who cooks" in sample["messages"][0]["content"]
    assert request.messages[2]["content"] not in sample["messages"][0]["content"]
    assert sample["plain_answer"] == "It has hooves."
    texts = dict(scripted.table("lines").select("line_id", "text").iter_rows())
    shown = [turn["content"] for turn in request.messages[1:-1]]
    assert [texts[line_id] for line_id in sample["evidence"]] == shown
    assert len(shown[0] + shown[1]) > len(shown[2] + shown[3])


@pytest.mark.parametrize(("test", "references"), [(0, 0), (1, 4)])
def test_references_are_bought_for_test_questions_only(tmp_path, test, references):
    scripted = ScriptedJob(tmp_path)
    role_gpt(scripted, test=test, references=4)
    sample = scripted.table("samples").row(0, named=True)
    assert len(set(sample["references"])) == references
    assert len(scripted.asked("about a horse")) == max(references, 1)
    assert sample["references"][:1] in ([], [sample["messages"][2]["content"]])


def test_each_bad_reply_is_a_reject_with_its_reason(tmp_path):
    replies = [
        Reply("Well, partner, a horse is", finish="length"),
        Reply("  "),
        "As an AI language model, I have no horse.",
        "I'm sorry, but I can't help with that request.",
        "Giddy up, partner! " * 12,
        "Tex: Shucks, mine eats bonnets.",
    ]
    scripted = ScriptedJob(tmp_path, lambda r: None if r.schema else replies[r.attempt])
    role_gpt(scripted, tries=6)
    reasons = ["truncated", "empty", "ai_identity", "refusal", "repetition"]
    assert scripted.table("rejects")["reason"].to_list() == reasons
    sample = scripted.table("samples").row(0, named=True)
    assert (sample["attempt"], sample["messages"][2]["content"]) == (
        5,
        "Shucks, mine eats bonnets.",
    )


def test_a_request_that_can_never_succeed_is_not_retried(tmp_path):
    too_long = Reply("over the context", finish="error", error="too_long")
    scripted = ScriptedJob(
        tmp_path, lambda r: too_long if "horse" in r.messages[-1]["content"][:30] else None
    )
    summary = role_gpt(scripted, [HORSE, {"instruction": "Why is the sky blue?"}])
    assert (summary.kept, summary.rejects) == (1, {"too_long": 1})
    assert "no more distinct instructions" in summary.shortfalls[0].cause


def test_users_text_stays_text_and_repeats_are_asked_once(tmp_path):
    odd = r'Read "{{ user }}" {% raw %} and C:\new {0} aloud.'
    scripted = ScriptedJob(tmp_path)
    summary = role_gpt(
        scripted, [odd, "", "Why is the sky blue?", "why is the sky BLUE"], name="a.list"
    )
    assert summary.kept == 2
    assert {r.messages[-1]["content"] for r in scripted.requests if not r.schema} == {
        odd,
        "Why is the sky blue?",
    }


@pytest.mark.parametrize("line", ['{"instruction": "cut', '{"title": "Hello?"}', "7"])
def test_a_bad_instruction_is_named_by_line_before_anything_is_bought(tmp_path, line):
    scripted = ScriptedJob(tmp_path)
    with pytest.raises(BadInput, match=r"mine\.jsonl:2: "):
        role_gpt(scripted, [HORSE, line])
    assert not scripted.requests


def test_the_teacher_extends_the_starter_pool_with_plain_answers(tmp_path):
    scripted = ScriptedJob(tmp_path)
    summary = scripted.generate(recipes={"role_gpt": {"samples": 250, "references": 1}})
    samples = scripted.table("samples")
    assert (summary.kept, samples["group"].n_unique()) == (750, 250)
    assert samples["plain_answer"].null_count() == 0
    assert summary.requests < 750 + 3 + 10


def test_examples_are_cut_to_fit_a_small_context(tmp_path):
    scripted = ScriptedJob(tmp_path)
    recipes = {"role_gpt": {"samples": 5, "examples": 30}}
    scripted.generate(cast=TEX, teacher={"model": "fake", "context": 700}, recipes=recipes)
    for request in (each for each in scripted.requests if not each.schema):
        assert len(request.messages) > 2
        assert sum(len(turn["content"]) for turn in request.messages) / 4 < 700 - 256


def test_context_instruct_keeps_confident_triplets_with_their_source_lines(tmp_path):
    scripted = ScriptedJob(tmp_path)
    options = {"samples": 26, "segment_words": 100}
    scripted.generate(cast=TEX, recipes={"context_instruct": options})
    samples, lines = scripted.table("samples"), scripted.table("lines")
    kinds = samples["meta"].str.json_path_match("$.kind")
    assert 10 <= (kinds == "script_based").sum() <= 16
    assert samples.filter(kinds == "script_agnostic")["evidence"].list.len().max() == 0
    for evidence in samples.filter(kinds == "script_based")["evidence"]:
        source = lines.filter(pl.col("line_id").is_in(evidence.to_list()))
        assert "Tex" in source["speaker"]
        prompts = (request.messages[-1]["content"] for request in scripted.requests)
        assert any(all(text in prompt for text in source["text"]) for prompt in prompts)


def test_doubtful_repeated_and_malformed_triplets_are_rejected(tmp_path):
    def triplet(question, confidence="High"):
        return {"question": question, "answer": "Shucks, I reckon so.", "confidence": confidence}

    items = [triplet("Who is he?", "low"), triplet("Do you cook?"), triplet("do you COOK")]
    wrapped = f"<think>{{a}}</think>Here:\n```json\n{json.dumps({'items': items})}\n```"

    def respond(request):
        if "items" in request.schema["properties"]:
            return wrapped if request.attempt else "Howdy!"

    scripted = ScriptedJob(tmp_path, respond)
    job = {"cast": TEX, "splits": {"test": 0}}
    scripted.generate(**job, recipes={"context_instruct": {"samples": 1}})
    assert scripted.table("rejects")["reason"].to_list() == ["malformed", "low_confidence"]
    summary = scripted.generate(**job, recipes={"context_instruct": {"samples": 2}})
    assert summary.kept == 1
    assert summary.rejects["duplicate"] > 1
    assert "too many rejects" in summary.shortfalls[0].cause
    assert summary.requests < 30
