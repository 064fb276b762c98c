import io
from dataclasses import replace
from unittest.mock import Mock

import pytest

from rolecast.engine.models.hf import int8
from rolecast.engine.models.local import streaming
from rolecast.jobs.chat import chat
from rolecast.schemas.errors import BadInput
from tests.support.judging import for_training, make_job, publish, sample, student, train_here
from tests.support.tables import publish_table
from tests.support.tiny_model import save_tiny_model


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    staged = sample("Ada", 0, "experiences", "train")
    staged.messages[0]["content"] += "\nAt sea."
    publish(folder, [staged, *for_training()])
    model = save_tiny_model(folder / "tiny", max_position_embeddings=128)
    students = {"small": student(model, per_character=True, characters=["Ada"])}
    sampling = {"max_tokens": 4, "temperature": 0}
    job = make_job(folder, students=students, judge={"sampling": sampling})
    train_here(job)
    return job


@pytest.fixture
def talk(job, monkeypatch, capsys):
    """Pipes lines in; returns stdout and the conversations that reached the real model."""
    real = streaming.stream_reply

    def run(lines, **keys):
        seen = []

        def recording(model, tokenizer, messages, sampling):
            seen.append([message["content"] for message in messages])
            return real(model, tokenizer, messages, sampling)

        monkeypatch.setattr(streaming, "stream_reply", recording)
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
        chat(job, **keys)
        return capsys.readouterr().out, seen

    return run


def test_piped_turns_get_the_training_prompt_and_the_history(talk):
    out, seen = talk(["Hello", "", "Again", "/new", "Fresh"])
    first_reply = seen[1][2]
    assert seen == [
        ["You are Ada.", "Hello"],
        ["You are Ada.", "Hello", first_reply, "Again"],
        ["You are Ada.", "Fresh"],
    ]
    assert out.startswith(first_reply + "\n")


def test_the_base_gets_the_same_prompt_and_answers_differently(talk):
    tuned, asked = talk(["Hello"])
    base, asked_base = talk(["Hello"], student="small-base")
    assert asked == asked_base
    assert tuned != base


def test_a_student_chats_at_8_bits(talk, monkeypatch):
    monkeypatch.setattr(int8, "quantize_model", quantize := Mock(wraps=int8.quantize_model))
    out, _ = talk(["Hello"], dtype="int8")
    assert out.strip() and int8.is_quantized(*quantize.call_args.args)


def test_old_exchanges_leave_a_full_context_and_the_prompt_stays(talk):
    _, seen = talk([f"turn {number}" for number in range(6)], character="harbour/ada")
    assert (seen[-1][0], seen[-1][-3], seen[-1][-1]) == ("You are Ada.", "turn 4", "turn 5")
    assert "turn 0" not in seen[-1]
    with pytest.raises(BadInput, match="fewer words"):
        talk(["word " * 40])


def test_ready_made_data_is_chatted_on_with_no_teacher_lines_or_system_prompt(
    tmp_path, monkeypatch, capsys
):
    samples = [replace(row, messages=row.messages[1:]) for row in for_training()]
    publish_table(publish(tmp_path, samples), "lines", [])
    students = {"small": student(save_tiny_model(tmp_path / "tiny"), epochs=1)}
    job = make_job(tmp_path, sources=[], datasets=["ready.jsonl"], teacher=None, students=students)
    train_here(job)
    monkeypatch.setattr(streaming, "stream_reply", lambda *given: iter([repr(given[2])]))
    monkeypatch.setattr("sys.stdin", io.StringIO("Hello"))
    chat(job)
    assert capsys.readouterr().out == "[{'role': 'user', 'content': 'Hello'}]\n"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"character": "Adda"}, "did you mean 'Ada'"),
        ({"character": "Bo"}, "no adapter for Bo"),
        ({"student": "large"}, "choose among small, small-base"),
        ({"dtype": "int4"}, "choose among auto, .*int8"),
    ],
)
def test_an_unknown_character_or_student_is_refused(talk, keys, message):
    with pytest.raises(BadInput, match=message):
        talk([], **keys)
