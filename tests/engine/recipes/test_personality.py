"""The scales, the importer, and the interviews."""

import json
from collections import Counter

import pytest

from rolecast.engine.filters.duplicates import NearDuplicates
from rolecast.engine.recipes.personality.scales import built_in_items, read_items
from rolecast.engine.text.chinese import is_traditional
from rolecast.schemas import BadInput
from tests.support.recipes import (
    CHINESE,
    ENGLISH,
    TRADITIONAL,
    ScriptedRecipe,
    both_languages,
    contents,
    last_turn,
)

ITEMS = built_in_items()
SINGLE = {"conversation_share": 0}


def meta(sample):
    return json.loads(sample["meta"])


def test_fourteen_scales_have_four_distinct_questions_a_dimension_in_each_script():
    assert len({item.scale for item in ITEMS}) == 14
    assert min(Counter((item.scale, item.dimension) for item in ITEMS).values()) == 4
    asked = NearDuplicates(0.65)
    for item in ITEMS:
        assert item.high and item.low and item.lowest < item.highest
        assert not is_traditional("zh", item.chinese)
        assert is_traditional("zh", item.traditional) or item.traditional == item.chinese
        for text in item.english, item.chinese:
            assert asked.match(text) is None
            asked.add(text)


@both_languages
def test_single_questions_cover_the_chosen_scale_and_show_retrieved_lines(tmp_path, story):
    scripted = ScriptedRecipe(tmp_path, story)
    scripted.run("personality", samples=5, scales=["BFI"], examples=2, **SINGLE)
    samples = scripted.samples()
    assert len({meta(sample)["dimensions"][0] for sample in samples}) == 5
    known = {story.pick(item.english, item.chinese) for item in ITEMS if item.scale == "bfi"}
    assert {contents(sample)[1] for sample in samples} < known
    for request in scripted.calls("text"):
        system, *shown, _ = (turn["content"] for turn in request.messages)
        assert story.description in system
        assert {tuple(shown[:2]), tuple(shown[2:])} < set(story.exchanges)


def test_a_traditional_character_is_asked_in_traditional_script(tmp_path):
    scripted = ScriptedRecipe(tmp_path, TRADITIONAL)
    scripted.run("personality", samples=4, **SINGLE)
    assert {contents(s)[1] for s in scripted.samples()} < {item.traditional for item in ITEMS}


@both_languages
def test_a_conversation_crosses_five_dimensions_and_carries_its_history(tmp_path, story):
    scripted = ScriptedRecipe(tmp_path, story)
    scripted.run("personality", samples=1, scales=["bfi"], conversation_share=1, examples=0)
    (sample,) = scripted.samples()
    assert len(set(meta(sample)["dimensions"])) == 5
    assert [r.messages[1:] for r in scripted.calls("text")] == [
        sample["messages"][1:end] for end in (2, 4, 6, 8, 10)
    ]


def test_every_dimension_keeps_an_item_out_of_training_for_the_evaluation(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    scripted.run("personality", {"splits": {"test": 0.01}}, samples=25, scales=["bfi"], **SINGLE)
    trained = [sample for sample in scripted.samples() if sample["split"] == "train"]
    assert list(Counter(meta(sample)["dimensions"][0] for sample in trained).values()) == [3] * 5


def test_an_item_is_in_one_split_whether_asked_alone_or_in_conversation(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    job = {"splits": {"test": 0.5}}
    scripted.run("personality", job, samples=30, scales=["bfi"], conversation_share=0.4)
    samples = scripted.samples()
    assert {s["split"] for s in samples if len(s["messages"]) == 11} == {"train", "test"}
    placed = {(item, sample["split"]) for sample in samples for item in meta(sample)["items"]}
    assert len(placed) == len({item for item, _ in placed})


@pytest.mark.parametrize("share", [0, 1])
def test_an_unsuitable_question_is_never_asked(tmp_path, share):
    scripted = ScriptedRecipe(
        tmp_path,
        unknown_thing=lambda r: {"unknown_thing": "", "suitable": "How" not in last_turn(r)},
    )
    scripted.run("personality", samples=4, scales=["bfi"], conversation_share=share)
    assert len(scripted.samples()) == 4
    assert not [request for request in scripted.calls("text") if "How" in last_turn(request)]
    reviews = [last_turn(request) for request in scripted.calls("unknown_thing")]
    assert len(set(reviews)) == len(reviews)


@both_languages
@pytest.mark.parametrize(("label", "scores"), [("high", [1, 2]), ("low", [3, 0])])
def test_an_answer_on_the_wrong_side_of_a_label_is_tried_again(tmp_path, story, label, scores):
    said = story.pick("Old Edda takes what comes.", "我老葛向来随遇而安。")
    scripted = ScriptedRecipe(
        tmp_path, story, text=said, analysis=lambda r: {"analysis": "", "score": scores[r.attempt]}
    )
    labels = {story.name: {"lot_r": {"optimism": label}}}
    job = {"filters": {"off": ["third_person"]}}
    scripted.run("personality", job, samples=1, scales=["lot_r"], labels=labels, **SINGLE)
    assert scripted.reasons() == ["contradicts_label"]
    assert [(s["attempt"], contents(s)[2]) for s in scripted.samples()] == [(1, said)]
    rating = last_turn(scripted.calls("analysis")[0])
    assert "expects good outcomes" in rating and story.name not in rating


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (
            "Although they call me Al, Al's luck is Big Al's.",
            "Although they call me X, X's luck is X's.",
        ),
        ("Say 我是Al或老葛吧 to them, and they will know me.", "Say 我是X或X吧 to them"),
    ],
    ids=["spaced", "unspaced"],
)
def test_the_rater_sees_no_name_or_alias_and_every_other_word(tmp_path, said, shown):
    scripted = ScriptedRecipe(tmp_path, text=said, analysis=lambda _: {"analysis": "", "score": 4})
    character = {"aliases": [ENGLISH.name, "Big Al", "老葛"]}
    job = {
        "cast": {"names": ["Al"], "characters": {"Al": character}},
        "filters": {"off": ["third_person", "wrong_language"]},
    }
    labels = {"Al": {"lot_r": {"optimism": "high"}}}
    scripted.run("personality", job, samples=1, scales=["lot_r"], labels=labels, **SINGLE)
    assert shown in last_turn(scripted.calls("analysis")[0])


def test_a_small_scale_ends_and_says_so(tmp_path):
    scripted = ScriptedRecipe(tmp_path)
    (short,) = scripted.run("personality", samples=100, scales=["gse"]).shortfalls
    assert "no more material" in short.cause
    assert sum(len(sample["messages"]) == 3 for sample in scripted.samples()) == 7
    assert not scripted.calls("analysis")


@both_languages
def test_a_users_statements_are_put_as_questions(tmp_path, story):
    row = {"scale": "S", "dimension": "D", "item": "Hum at work.", "item_zh": "边干活边哼歌。"}
    (tmp_path / "items.jsonl").write_text(json.dumps(row | {"keyed": -1}) + "\n")
    scripted = ScriptedRecipe(tmp_path, story)
    scripted.run("personality", samples=1, items="items.jsonl")
    assert contents(scripted.samples()[0])[1] == story.pick(
        'How well does this describe you, and why? "Hum at work."',
        "“边干活边哼歌。”这句话有几分像你？为什么？",
    )


def test_items_in_another_language_are_no_material(tmp_path):
    (tmp_path / "items.csv").write_text("dimension,question\nD,Do you hum at your work?\n")
    scripted = ScriptedRecipe(tmp_path, CHINESE)
    (short,) = scripted.run("personality", items="items.csv").shortfalls
    assert (short.cause, scripted.requests) == ("the recipe has no material", [])


def test_incharacters_layout_is_read_without_its_fillers(tmp_path):
    asked = {"origin_en": "I hum.", "rewritten_en": "Do you hum?", "rewritten_zh": "你哼歌吗？"}
    questions = {"1": asked | {"dimension": "D"}, "2": asked | {"dimension": None}}
    path = tmp_path / "scale.json"
    path.write_text(json.dumps({"name": "HUM", "range": [0, 4], "questions": questions}))
    (item,) = read_items(path)
    assert (item.scale, item.english, item.chinese) == ("HUM", "Do you hum?", "你哼歌吗？")
    assert (item.statement, item.lowest, item.highest) == (False, 0, 4)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('{"dimension": "D", "item": "A."}\n{"item": "B."}', {}, r"i\.jsonl:2: no `dimension`"),
        ('{"dimension": "D", "item": "A."}\nB.', {}, r"i\.jsonl:2: not JSON"),
        ('{"dimension": "D", "item": "A.", "range": [5, 1]}', {}, "`range` must be"),
        ("[1]", {}, "item 1: no `question`"),
        ("", {}, "no items"),
        (None, {"items": "absent.jsonl"}, "cannot read"),
        (None, {"scales": ["bif"]}, "did you mean 'bfi'"),
        (None, {"labels": {"Edda": {"bfi": {"openess": "low"}}}}, "did you mean 'openness'"),
        (None, {"labels": {"Edde": {}}}, r"personality\.labels.*Edda"),
    ],
)
@pytest.mark.slow
def test_a_mistake_is_named_before_anything_is_bought(tmp_path, text, options, message):
    scripted = ScriptedRecipe(tmp_path)
    if text is not None:
        (tmp_path / "i.jsonl").write_text(text)
        options = {"items": "i.jsonl"}
    with pytest.raises(BadInput, match=message):
        scripted.run("personality", **options)
    assert not scripted.requests


def test_a_question_is_not_dropped_by_a_review_that_finds_nothing_amiss(tmp_path):
    scripted = ScriptedRecipe(tmp_path, unknown_thing={"unknown_thing": "None.", "suitable": False})
    assert (scripted.run("personality", samples=2).kept, scripted.reasons()) == (2, [])


def test_a_bad_turn_is_bought_again_before_the_next_and_the_earlier_ones_are_kept(tmp_path):
    def reply(request):
        is_second_turn = len(request.messages) == 4
        return "As an AI, I have no moods." if is_second_turn and not request.attempt else None

    scripted = ScriptedRecipe(tmp_path, text=reply)
    scripted.run("personality", samples=1, scales=["bfi"], conversation_share=1, examples=0)
    assert [len(request.messages) for request in scripted.calls("text")] == [2, 4, 4, 6, 8, 10]
    assert not scripted.asked("As an AI, I have")
    assert (len(scripted.samples()[0]["messages"]), scripted.reasons()) == (11, ["ai_identity"])


@pytest.mark.parametrize(("size", "kept"), [("3B", 2), ("70B", 0)])
def test_a_small_reviewer_drops_no_question_for_a_thing_that_is_not_in_it(tmp_path, size, kept):
    review = {"unknown_thing": "steam turbines", "suitable": False}
    scripted = ScriptedRecipe(tmp_path, unknown_thing=review)
    teacher = {"model": f"scripted-{size}", "base_url": "http://127.0.0.1:9/v1"}
    assert scripted.run("personality", job={"teacher": teacher}, samples=2).kept == kept
