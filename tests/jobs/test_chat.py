import io
from dataclasses import replace
from unittest.mock import Mock

import pytest

from rolecast.engine.models.hf import int8
from rolecast.jobs.chat import chat
from rolecast.schemas.errors import BadInput
from tests.support.chatting import (
    GREETING,
    record_requests,
    script_replies,
    trained_job,
    turn_texts,
)
from tests.support.judging import for_training, make_job, publish, student
from tests.support.tables import publish_table
from tests.support.tiny_model import save_tiny_model, single_threaded


@pytest.fixture
def talk(tmp_path_factory, monkeypatch, capsys):
    """Pipes lines in; returns what was printed, and the prompts that reached the real model."""
    requests = record_requests(monkeypatch)
    # Collecting garbage takes longer than a whole chat.
    monkeypatch.setattr("gc.collect", lambda: 0)

    def run(lines, character="Ada", job=None, max_tokens=4, at_terminal=False, **keys):
        job = job or trained_job(tmp_path_factory.getbasetemp())
        sampling = job.judge.sampling.model_copy(update={"max_tokens": max_tokens})
        job = job.model_copy(update={"judge": job.judge.model_copy(update={"sampling": sampling})})
        requests.clear()
        stdin = io.StringIO("\n".join(lines))
        stdin.isatty = lambda: at_terminal
        monkeypatch.setattr("sys.stdin", stdin)
        with single_threaded():
            chat(job, character, **keys)
        return capsys.readouterr(), [turn_texts(request) for request in requests]

    return run


def test_piped_turns_get_the_training_prompt_and_the_history(talk, monkeypatch):
    script_replies(monkeypatch, "Aye")
    printed, seen = talk(["Hello", "", "/me waves", "/new", "Fresh"])
    assert seen == [
        ["You are Ada.", "Hello"],
        ["You are Ada.", "Hello", "Aye", "/me waves"],
        ["You are Ada.", "Fresh"],
    ]
    assert printed.out == "Aye\n" * 3


def test_a_chat_opens_with_the_greeting_and_can_retry_undo_and_switch(talk, monkeypatch):
    script_replies(monkeypatch, "Aye")
    lines = ["One", "/retry", "Two", "/undo", "/undo", "Three", "/character ada", "Four"]
    printed, seen = talk(lines, character=None)
    opening = ["You are Bo.", GREETING]
    assert seen == [
        [*opening, "One"],
        [*opening, "One"],
        [*opening, "One", "Aye", "Two"],
        [*opening, "Three"],
        ["You are Ada.", "Four"],
    ]
    assert f"Bo: {GREETING}" in printed.err
    assert printed.out == "Aye\n" * 5


def test_at_a_terminal_neither_a_slip_nor_one_ctrl_c_loses_the_chat(talk, monkeypatch):
    script_replies(monkeypatch, "Aye")
    stop = KeyboardInterrupt
    typed = ["One", stop, "/retyr", "Two", "/undo", stop, "Three", "/new", stop, stop, "Unread"]
    monkeypatch.setattr("builtins.input", Mock(side_effect=typed))
    printed, seen = talk([], at_terminal=True)
    assert [turns[1:] for turns in seen] == [
        ["One"],
        ["One", "Aye", "Two"],
        ["One", "Aye", "Three"],
    ]
    for notice in ("there is no command /retyr", "Took back: Two", "A new chat with Ada."):
        assert notice in printed.err


def test_the_base_answers_the_students_chat_beside_it(talk):
    printed, seen = talk(["/compare", "Hello", "Again"])
    base, _ = talk(["Hello"], student="small-base")
    tuned_reply = seen[2][2]
    assert seen[0] == seen[1] and seen[2] == seen[3]
    assert printed.out.startswith(f"{tuned_reply}\nAda-base: {base.out}")
    assert base.out != f"{tuned_reply}\n"


def test_no_reasoning_is_shown_and_thoughts_only_on_request(talk, monkeypatch):
    script_replies(monkeypatch, "<think>Hm.</think>\n<thought>A lie.</thought>\nAye\x1b[2J")
    assert talk(["Hello"], max_tokens=99)[0].out == "Aye[2J\n"
    printed, _ = talk(["Hello"], max_tokens=99, thoughts=True)
    assert printed.out == "<thought>A lie.</thought>\nAye[2J\n"


def test_a_student_chats_at_8_bits(talk, monkeypatch):
    monkeypatch.setattr(int8, "quantize_model", quantize := Mock(wraps=int8.quantize_model))
    printed, _ = talk(["Hello"], dtype="int8")
    assert printed.out.strip() and int8.is_quantized(*quantize.call_args.args)


def test_ready_made_data_is_chatted_on_with_no_teacher_lines_or_system_prompt(talk, tmp_path):
    samples = [replace(row, messages=row.messages[1:]) for row in for_training()]
    publish_table(publish(tmp_path, samples), "lines", [])
    students = {"small": student(save_tiny_model(tmp_path / "tiny"))}
    job = make_job(tmp_path, sources=[], datasets=["ready.jsonl"], teacher=None, students=students)
    assert talk(["Hello"], job=job, student="small-base")[1] == [["Hello"]]


@pytest.mark.parametrize(
    ("line", "keys", "message"),
    [
        ("", {"character": "Adda"}, "did you mean 'Ada'"),
        ("", {"character": "Bo", "student": "solo"}, "no adapter for Bo"),
        ("", {"student": "large"}, "choose among small, small-base"),
        ("", {"dtype": "int4"}, "choose among auto, .*int8"),
        ("word " * 100, {"character": "harbour/ada"}, "fewer words"),
        ("/undo", {"character": "Bo"}, "no reply to undo"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(talk, line, keys, message):
    with pytest.raises(BadInput, match=message):
        talk([line], **keys)
