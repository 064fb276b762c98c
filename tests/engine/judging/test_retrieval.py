"""Retrieved examples in place of the system instruction, in training, judging and chat."""

import io
import re

import pytest

from rolecast.engine.models.hf.loading import load_tokenizer
from rolecast.engine.store.tables import scan_table, to_arrow
from rolecast.engine.training.dataset import tokenize_dataset
from rolecast.engine.training.retrieval import RetrievalPrompter
from rolecast.engine.training.run import plan_training_runs
from rolecast.engine.training.students import stale_reason
from rolecast.jobs.chat import chat
from rolecast.schemas.errors import BadInput
from rolecast.schemas.records import Line
from rolecast.schemas.requests import Reply
from rolecast.schemas.students import Retrieval
from tests.support.chatting import record_requests, turn_texts
from tests.support.generation import ScriptedJob
from tests.support.judging import ScriptedJudging, make_job, publish, sample, student, train_here
from tests.support.tables import publish_table
from tests.support.tiny_model import save_tiny_model

EXCHANGES = {
    "kelp": "Kelp is what we burn in winter.",
    "kelp and gulls": "Gulls nest in the kelp at Skerry.",
    "kelp and nets": "Nets foul on kelp every spring.",
    "bread": "Bread comes over on the Friday boat.",
}
BURN, GULLS, NETS, BREAD = EXCHANGES.values()
INSTRUCTION, NAMING = "You are Ada. A sailor.", "You are Ada, from Harbour."


def turns(question, answer=None, system=INSTRUCTION):
    texts = {"system": system, "user": question, "assistant": answer}
    return [{"role": role, "content": text} for role, text in texts.items() if text]


def harbour(folder, *samples, exchanges=EXCHANGES, language="en"):
    plain = sample("Ada", 99, split="train", messages=turns("bread?", "On Fridays."))
    output = publish(folder, [plain, *samples], language)
    speeches = [line for cue, reply in exchanges.items() for line in [("Bo", cue), ("Ada", reply)]]
    lines = [
        Line(f"l{n}", "Harbour", "1", n, *line, "play.txt", n) for n, line in enumerate(speeches)
    ]
    publish_table(output, "lines", [to_arrow("lines", lines)])
    return output


def texts(output, messages, *withheld, context=8192, **options):
    prompter = RetrievalPrompter(output, "ada", Retrieval(**{"examples": 1} | options), context)
    return [turn["content"] for turn in prompter.prompt(messages, *withheld)]


def test_the_nearest_exchange_replaces_the_instruction_but_not_a_scene(tmp_path):
    output = harbour(tmp_path)
    assert texts(output, turns("gulls?")) == [NAMING, "kelp and gulls", GULLS, "gulls?"]
    assert texts(output, turns("gulls?"), keep_instruction=True)[0] == INSTRUCTION
    assert (
        texts(output, turns("gulls?", system=f"{INSTRUCTION}\nAt sea."))[0] == f"{NAMING}\nAt sea."
    )
    assert texts(output, turns("gulls?"), context=16) == [INSTRUCTION, "gulls?"]


@pytest.mark.slow
def test_a_character_who_is_joined_across_works_is_retrieved_for_from_all_of_them(tmp_path):
    scripts = {"roof": ("Ada", BURN), "well": ("Old Ada", GULLS), "yard": ("Ada", NETS)}
    for work, (name, reply) in scripts.items():
        exchange = f"BO: What of the kelp?\n\n{name.upper()}: {reply}\n\n"
        (tmp_path / f"{work}.txt").write_text(exchange + "BO: So.\n\nCY: Just so.\n\n" * 3)
    job = ScriptedJob(tmp_path)
    cast = {"names": ["roof/Ada"], "characters": {"roof/Ada": {"aliases": ["well/Old Ada"]}}}
    job.generate(cast=cast, recipes={"role_gpt": {"samples": 1}})
    (character_id,) = job.table("characters")["character_id"]
    prompter = RetrievalPrompter(job.output, character_id, Retrieval(examples=3), 8192)
    prompt = prompter.prompt(turns("kelp?"))
    assert {turn["content"] for turn in prompt if turn["role"] == "assistant"} == {BURN, GULLS}


def test_a_chinese_character_is_named_and_retrieved_for_in_chinese(tmp_path):
    speeches = {
        "你吃什么？": "我们每天都吃海里捞上来的鱼。",
        "船在哪里？": "船就停在北边那座灯塔的下面。",
    }
    output = harbour(tmp_path, exchanges=speeches, language="zh")
    prompt = texts(output, turns("灯塔在哪？"))
    assert prompt[:3] == ["你是《Harbour》中的Ada。", "船在哪里？", speeches["船在哪里？"]]


def test_the_next_best_stands_in_for_evidence_answers_and_test_passages(tmp_path):
    tested = sample("Bo", 0, "context_instruct", evidence=["l1"])
    styled = sample("Ada", 1, evidence=["l4", "l5"])
    output = harbour(tmp_path, tested, styled)
    asked = turns("kelp gulls?")
    assert texts(output, asked, examples=4)[2::2] == [GULLS, NETS, BREAD]
    assert texts(output, asked, ["l2"])[2] == NETS
    assert texts(output, asked, [], [f"<thought>Hm.</thought>{GULLS.upper()} And more."])[2] == NETS


def test_a_candidate_is_asked_with_examples_and_its_prompt_tokens_are_reported(tmp_path):
    question = sample("Ada", 0, messages=turns("kelp gulls nets?", "Aye."), evidence=["l3"])
    harbour(tmp_path, question)
    judging = ScriptedJudging(tmp_path)
    candidates = {"told": {"model": "m"}, "shown": {"model": "m", "retrieval": {"examples": 1}}}
    summary = judging.judge(
        lambda model, text, request: Reply("Aye.", input_tokens=10 * len(request.messages)),
        candidates=candidates,
        include_teacher=False,
        interviews={"questions": 1, "conversations": 0},
    )
    told, shown = (
        [text for text in judging.of("m") if text.startswith(start)]
        for start in (INSTRUCTION, NAMING)
    )
    assert f"{INSTRUCTION}\nkelp gulls nets?" in told
    assert f"{NAMING}\nkelp and nets\n{NETS}\nkelp gulls nets?" in shown
    assert [text.count("\n") for text in told + shown] == [1, 1, 3, 3], "the interview too"
    assert {stats.candidate: stats.mean_prompt_tokens for stats in summary.answers} == {
        "told": 20,
        "shown": 40,
    }
    assert re.search(r"^shown .* 40 +0 +0 +0$", str(summary), re.MULTILINE)
    assert summary.candidates[1].retrieval == {"examples": 1, "keep_instruction": False}


def test_retrieval_without_a_script_is_refused_before_anything_is_bought(tmp_path):
    harbour(tmp_path, sample("Ada", 0), exchanges={})
    with pytest.raises(BadInput, match=r"judge\.candidates\.shown\.retrieval: .* no dialogue"):
        ScriptedJudging(tmp_path).judge(
            None, candidates={"shown": {"model": "m", "retrieval": True}}
        )


def test_a_student_learns_only_its_reply_and_chats_as_it_was_taught(tmp_path, monkeypatch):
    raw = sample("Ada", 0, "script", "train", messages=turns("kelp and gulls", GULLS))
    output = harbour(tmp_path, raw)
    model = save_tiny_model(tmp_path / "tiny")
    spec = student(model, retrieval={"examples": 1}, recipes=["script"], epochs=1)
    job = make_job(tmp_path, students={"small": spec}, judge={"sampling": {"max_tokens": 1}})
    [run] = plan_training_runs(output, "small", job.students["small"], 0)
    [sequence] = tokenize_dataset(run, tmp_path / "tokens").sequences(0)
    decode = load_tokenizer(str(model)).decode
    read = decode(sequence.tokens[~sequence.loss_mask])
    assert decode(sequence.tokens[sequence.loss_mask], skip_special_tokens=True).strip() == GULLS
    assert (NAMING in read, NETS in read, GULLS in read, "sailor" in read) == (1, 1, 0, 0)

    train_here(job)
    seen = record_requests(monkeypatch)
    monkeypatch.setattr("sys.stdin", io.StringIO("bread?\ngulls?"))
    chat(job, "Ada")
    assert [turn_texts(request)[:4] for request in seen] == [
        [NAMING, "bread", BREAD, "bread?"],
        [NAMING, "kelp and gulls", GULLS, "bread?"],
    ]

    assert stale_reason(output, "small", job.students["small"], 0) is None
    lines = scan_table(output, "lines").head(4).collect().to_arrow()
    publish_table(output, "lines", [lines])
    assert "changed" in stale_reason(output, "small", job.students["small"], 0)
