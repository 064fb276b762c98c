"""A held-out question that paraphrases a trained one is not scored."""

from dataclasses import replace

import polars as pl
import pytest

from rolecast.engine.judging.paraphrases import paraphrased_ids
from rolecast.engine.models.sentence_encoder import FOLDER_VARIABLE
from rolecast.schemas.errors import BadInput
from tests.support.judging import RecordingProvider, held_out, make_job, publish, sample


def asking(name, question, split="test", recipe="role_gpt", **fields):
    row = sample(name, question, recipe, split, **fields)
    system, user, reply = row.messages
    return replace(row, messages=[system, user | {"content": question}, reply])


def left_out(folder, *rows):
    ids = paraphrased_ids(publish(folder, rows), [row.id for row in rows], ())
    return [row for row in rows if row.id in ids]


TRAINED = asking("Ada", "How do I mend a net?", "train")
PARAPHRASE = asking("Ada", "Tell me how to repair a net.")


def test_a_paraphrase_is_put_to_no_candidate_unless_the_job_allows_it(tmp_path):
    output = publish(tmp_path, [TRAINED, PARAPHRASE, asking("Ada", "Where do I buy a net?")])
    provider = RecordingProvider()
    summary = provider.judge(make_job(tmp_path, candidates=["good"], judge={"checks": 0}))
    assert "buy a net" in str(provider.asked)
    assert "repair" not in str(provider.asked)
    assert summary.questions == 1
    assert summary.notes[0].startswith("1 of the 2 held-out questions are left out for every")
    provider.judge(make_job(tmp_path, judge={"paraphrases": False}))
    assert PARAPHRASE.id in pl.read_parquet(output.table("scores"))["sample_id"]


def test_instructions_are_compared_across_characters_and_other_questions_within_one(tmp_path):
    instruction = asking("Bo", "Can you repair this?")
    trained = asking("Ada", "Why did you buy the boat?", "train", "context_instruct")
    own, others = (
        asking(name, "What made you purchase it?", recipe="context_instruct")
        for name in ("Ada", "Bo")
    )
    assert left_out(tmp_path, TRAINED, instruction, trained, own, others) == [instruction, own]


def test_chinese_questions_are_compared_by_the_multilingual_model(tmp_path):
    trained = asking("Ada", "渔网怎么补？", "train", language="zh")
    same, other = (asking("Ada", text, language="zh") for text in ("如何缝渔网？", "渔网哪里买？"))
    assert left_out(tmp_path, trained, same, other) == [same]


def test_cues_later_turns_and_unseen_characters_are_kept(tmp_path):
    short = [asking("Ada", "Aye.", "train"), asking("Ada", "Yea, sir.")]
    cues = [asking("Ada", "Go and repair the net.", recipe=name) for name in ("scenes", "script")]
    chat = replace(PARAPHRASE, messages=PARAPHRASE.messages + sample("Ada", 0).messages[1:])
    unseen = asking("Bo", "Can you repair this?", "unseen")
    assert left_out(tmp_path, TRAINED, *short, *cues, chat, unseen) == []


def test_a_question_that_left_train_after_training_still_counts(tmp_path):
    output = publish(tmp_path, [replace(TRAINED, split="test"), PARAPHRASE])
    assert paraphrased_ids(output, [PARAPHRASE.id], ()) == set()
    assert paraphrased_ids(output, [PARAPHRASE.id], [TRAINED.group]) == {PARAPHRASE.id}


def test_leaving_paraphrases_out_of_an_earlier_judging_buys_nothing(tmp_path):
    paraphrases = [asking("Ada", f"Can you repair net {n}?") for n in range(8)]
    publish(tmp_path, [TRAINED, *paraphrases, *held_out(2)])
    spec = {"questions": 10, "sample": 6, "checks": 0}
    RecordingProvider().judge(
        make_job(tmp_path, candidates=["good"], judge=spec | {"paraphrases": False})
    )
    provider = RecordingProvider()
    summary = provider.judge(make_job(tmp_path, candidates=["good"], judge=spec))
    assert 0 < summary.questions < 10
    assert provider.asked == []


def test_the_model_is_needed_only_for_new_questions_and_its_absence_is_explained(
    tmp_path, monkeypatch
):
    assert left_out(tmp_path, TRAINED, PARAPHRASE) == [PARAPHRASE]
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "nothing"))
    assert left_out(tmp_path, TRAINED, PARAPHRASE) == [PARAPHRASE]
    with pytest.raises(BadInput, match=r"ROLECAST_ENCODERS=FOLDER.*judge\.paraphrases: false"):
        left_out(tmp_path, TRAINED, asking("Ada", "Where do I buy a net?"))


def test_damaged_embeddings_are_made_again(tmp_path):
    left_out(tmp_path, TRAINED, PARAPHRASE)
    files = list(tmp_path.glob("out/.rolecast/embeddings/*/*.parquet"))
    for file in files:
        file.write_bytes(b"cut short")
    assert files and left_out(tmp_path, TRAINED, PARAPHRASE) == [PARAPHRASE]


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("language", "questions"),
    [
        ("en", ("How do I save money?", "What is a good way to save money?", "How do I bake?")),
        ("zh", ("怎样才能交到新朋友？", "如何结交新的朋友？", "怎样才能存下钱？")),
    ],
)
def test_the_real_models_tell_a_paraphrase_from_a_like_wording(
    tmp_path, monkeypatch, language, questions
):
    monkeypatch.delenv(FOLDER_VARIABLE)
    trained, same, other = (asking("Ada", text, language=language) for text in questions)
    assert left_out(tmp_path, replace(trained, split="train"), same, other) == [same]
