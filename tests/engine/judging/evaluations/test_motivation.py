"""The multiple-choice questions on motives, from a file and from the teacher."""

import re
from dataclasses import replace

import pytest

from rolecast.engine.characters.published import read_script
from rolecast.engine.store.tables import to_arrow
from tests.support.judging import (
    find,
    held_out,
    is_chinese,
    printed,
    publish,
    sample,
)
from tests.support.tables import publish_table

both_languages = pytest.mark.parametrize("language", ["en", "zh"])


def choosing(model, text, request):
    if "<scene>" in text:
        wrong = ["fear", "greed", "fear" if "Bo," in text[:90] or "的Bo" in text else "spite"]
        return {"scenario": "A gale.", "question": "Why?", "motive": "love", "wrong_motives": wrong}
    if not request.schema:
        return "the tide"
    if model == "good":
        return {"answer": re.search(r"(\w)\. love", text)[1]}
    return "A man may wonder." if "Why 0?" in text else "A."


@both_languages
@pytest.mark.slow
def test_options_are_shuffled_and_an_unreadable_choice_is_counted(judging, language):
    publish(judging.folder, held_out(1), language)
    row = {"character": "Ada", "options": ["love", "fear", "greed", "spite"]}
    rows = [row | {"question": f"Why {n}?", "answer": "A" if n % 2 else "love"} for n in range(21)]
    summary = judging.judge(choosing, motivation={"file": judging.write(*rows)})
    shown = [text for text in judging.of("teacher") if "love" in text]
    assert all(is_chinese(text) == (language == "zh") for text in shown)
    first = sum("A. love" in text for text in shown if "Why 0?" not in text)
    assert 0 < first < 12
    assert find(summary.figures, "teacher", "motivation").mean == first / 20
    gain = find(summary.differences, "good", "motivation")
    assert (gain.mean, gain.n) == (pytest.approx(1 - first / 20), 20)
    assert [stats.failed for stats in summary.evaluations] == [{}, {"reply_malformed": 1}]
    assert "better" in str(summary).partition("motivation recognition")[2]


@both_languages
@pytest.mark.slow
def test_the_teacher_asks_only_about_held_out_scenes(judging, language):
    publish(judging.folder, held_out(1), language)
    summary = judging.judge(choosing, motivation=None)
    scenes = [text for text in judging.of("teacher") if "<scene>" in text]
    assert all(is_chinese(text) == (language == "zh") for text in scenes)
    assert find(summary.figures, "good", "motivation", character_id="ada").mean == 1
    assert all(
        "A gale." in text and "<scene>" not in text for text in judging.of("good") if "love" in text
    )
    assert "motivation of Bo: no score, since the teacher wrote no usable" in printed(summary)
    trained = sample("Bo", 9, "context_instruct", "train", evidence=[f"l{n}" for n in range(42)])
    publish(judging.folder, [*held_out(1), trained], language)
    summary = judging.judge(choosing, motivation=None)
    assert not summary.evaluations
    assert "motivation of Ada, Bo: no score, since they are in no scene" in printed(summary)
    assert summary.warnings == []


def test_motives_are_asked_about_in_test_stretches_alone(judging):
    output = publish(judging.folder, held_out(1))
    splits = {3: "test", 4: "canon", 5: "test"}
    lines = [
        replace(line, stretch=line.line_id, split=split, held_out=split == "canon")
        for line in read_script(output, "Harbour")
        for split in [splits.get(line.position, "train")]
    ]
    publish_table(output, "lines", [to_arrow("lines", lines)])
    judging.judge(choosing, motivation=None)
    scenes = [text for text in judging.of("teacher") if "<scene>" in text]
    assert sorted(re.findall(r"\w+: \w+ (\d+)", text) for text in scenes) == [["3"], ["5"]]


def test_questions_from_format_1_are_not_replaced_once_the_source_is_split(judging):
    output = publish(judging.folder, held_out(1))
    before = judging.judge(choosing, motivation=None)
    for segment in output.journal.glob("*/judge.*/*.jsonl"):
        segment.write_atomic(re.sub(rb'"run":"[^"]*"', b'"run":""', segment.read_bytes()))
    lines = [
        replace(line, stretch=f"s{part}", split="train" if part else "test")
        for line in read_script(output, "Harbour")
        for part in [line.position // 10]
    ]
    publish_table(output, "lines", [to_arrow("lines", lines)])
    assert judging.judge(choosing, motivation=None).figures == before.figures
    assert not judging.asked
