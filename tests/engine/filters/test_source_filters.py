"""The filters that compare a reply with the character's work."""

from dataclasses import replace

import pytest

from rolecast.engine.filters.chain import FilterChain
from rolecast.engine.filters.draft import Draft
from rolecast.engine.filters.work_index import WorkIndex
from rolecast.schemas.filters import Filters
from rolecast.schemas.records import Character, Line

STEPS = "Let them climb my two hundred steps and try it."
STEPS_ZH = "叫他们先爬上我这两百级台阶再说这话。"
SPEECHES = [
    ("Piet Vos", "Oh, the board will put out your lamp before the winter is over."),
    ("Edda", f"{STEPS} Oh, sit down, Pip."),
    ("Mrs. Rook", "The porter says that poor Pip has gone to Quay Street."),
    ("Porter", "I have a parcel for Mr. Finch."),
    ("Edda", "Fetch the rope, Pip."),
    (None, "The lighthouse stands on a rock two miles from the harbour wall."),
]
SPEECHES_ZH = [
    *[("老葛", "丫头，把绳子拿来。"), ("林小滿", "這就來。")] * 3,
    ("老葛", STEPS_ZH),
    ("港务长", "王先生在码头等着。"),
]
EDDA = Character("edda", "Edda", "Lamp", "en")
LAO_GE = Character("ge", "老葛", "灯", "zh")


def index_of(speeches):
    return WorkIndex([Line(str(at), "", "", at, *each, "", at) for at, each in enumerate(speeches)])


WORKS = {"en": index_of(SPEECHES), "zh": index_of(SPEECHES_ZH)}


def reason(reply, question="What now?", character=None, chain=(), off=(), **fields):
    character = character or (EDDA if reply.isascii() else LAO_GE)
    filters = FilterChain(Filters(off=list(off)), work=WORKS[character.language], **dict(chain))
    rejection = filters(Draft(character, "role_gpt", question, reply, **fields))
    return rejection.reason if rejection else None


def turn(role, content):
    return {"role": role, "content": content}


def test_a_works_names_are_its_speakers_and_what_they_call_each_other():
    assert WORKS["en"].names == {"edda", "piet", "vos", "rook", "pip"}
    assert {"老葛", "林小满", "小满", "丫头"} <= WORKS["zh"].names


@pytest.mark.parametrize(
    "reply",
    [
        "Porridge is best, Piet.",
        "My dear Mr. Vos, porridge is best.",
        "Pip, you must eat porridge.",
        "Well, Mrs. Rook, I should say porridge.",
        "I think, dear Piet, that porridge is best.",
        "Good morning, Piet! Porridge is best.",
        "Thank you, Edda.",
        "小满，你该喝粥。",
        "你该多喝点粥，小滿。",
        "丫头啊，快去喝粥。",
    ],
)
def test_a_reply_that_calls_the_user_by_a_name_from_the_source_is_rejected(reply):
    assert reason(reply) == "wrong_addressee"
    assert reason(reply, off=["wrong_addressee"]) is None


@pytest.mark.parametrize(
    "reply",
    [
        "Piet eats porridge, and so does Mrs. Rook.",
        "I eat with my nephew, Piet.",
        "Piet, my nephew, is fond of porridge.",
        "Piet, who is young, eats more than you.",
        "Ah, Piet! He eats like a horse.",
        "I have fed Pip, Piet, and Mrs. Rook.",
        "I am fond of my dear Piet.",
        'I told him, "Eat up, Piet."',
        "So I said, Piet, you must eat.",
        "It is I, Edda.",
        "<thought>Steady, Edda.</thought>\nPorridge.",
        "Porridge, Porter. Good God, what else?",
        "小满，她最爱喝粥，你也试试。",
        "小满爱喝粥，你呢？",
        "我有个徒弟，小满，你见过的。",
        "我对她说：“小满，你该喝粥。”",
    ],
)
def test_talk_about_someone_is_no_address(reply):
    assert reason(reply) is None


@pytest.mark.parametrize(
    "question",
    [
        "Piet here. What is for breakfast?",
        "I am Mr. Vos. What is for breakfast?",
        "Mrs. Rook: Is there tea?\nPorter: And for the boy?",
        "Write a note to your nephew.",
    ],
)
def test_a_listener_whom_the_question_brings_may_be_addressed(question):
    assert reason("Porridge is best, Piet.", question) is None


def test_a_name_that_the_style_asks_for_may_be_used():
    assert reason("Sit down, Pip.", character=replace(EDDA, style="Call everyone Pip.")) is None


def test_a_scene_whose_parts_are_swapped_is_rejected_and_a_relative_may_be_addressed():
    scene = [turn("system", "You are speaking with Piet Vos."), turn("user", "Well?")]
    wife = replace(EDDA, name="Mrs. Vos")
    assert reason("I assure you, Edda, it is so.", history=scene) == "wrong_addressee"
    assert reason("Of course, Mrs. Vos.", character=wife, history=scene) == "wrong_addressee"
    assert reason("Of course, Mr. Vos.", character=wife, history=scene) is None


def test_a_scenes_partner_and_a_name_from_an_earlier_turn_may_be_addressed():
    scene = [turn("system", "You are speaking with Mr. Vos."), turn("user", "Well?")]
    assert reason("Sit down, Pip.", history=scene) is None
    chat = [turn("user", "They call me Pip."), turn("assistant", "Hm."), turn("user", "Well?")]
    assert reason("Sit down, Pip.", history=chat) is None
    assert reason("小满，你坐下。", "我是林小满。") is None
    assert reason("Sit down, Pip.", "I am Mr. Vos.", replace(EDDA, name="Mrs. Vos")) is None
    stranger = [turn("system", "A stranger knocks."), turn("user", "Well, Edda?")]
    assert reason("Sit down, Pip.", history=stranger) == "wrong_addressee"
    assert reason("Sit down, Edda.", history=stranger) == "wrong_addressee"


@pytest.mark.parametrize(
    "reply",
    [
        f"Porridge is best. {STEPS}",
        "Porridge, for the board will put out your lamp before the winter is over!",
        f"喝粥最好。{STEPS_ZH}",
    ],
)
def test_a_pasted_line_is_rejected_whoever_said_it(reply):
    assert reason(reply) == "pasted_line"
    assert reason(reply, off=["pasted_line"]) is None


def test_a_catchphrase_a_requested_quotation_and_a_narrated_fact_are_not_pasted():
    reply = f"Porridge is best. {STEPS}"
    known_for_it = replace(EDDA, catchphrases=(STEPS, "Steady, Pip"))
    assert reason(f"{reply} Steady, Pip.", character=known_for_it) is None
    assert reason(reply, "What did you say to the board?") is None
    assert reason(f"{reply} I meant that, and I mean it still.", f"Why '{STEPS}'?") is None
    assert reason("My lighthouse stands on a rock two miles from the harbour wall.") is None


def test_real_lines_pass_but_a_users_recipe_may_not_paste_them_into_other_words():
    line = SPEECHES[1][1]
    assert reason(line) == "pasted_line"
    assert reason(line, chain={"written_by_model": False}) is None
    assert reason(line, chain={"may_quote": True}) is None
    assert reason(f"Porridge. {line}", chain={"may_quote": True}) == "pasted_line"


@pytest.mark.parametrize(
    "reply",
    [
        "I had it from Lord Ashby.",
        "My old friend Thomas brought it.",
        "I bought it in Baker Street.",
        "是赵掌柜送来的。",
    ],
)
def test_a_name_that_the_work_lacks_is_invented_only_in_a_reply_on_a_passage(reply):
    assert reason(reply, cites_passage=True) == "invented_name"
    assert reason(reply) is None
    assert reason(reply, cites_passage=True, history=[turn("system", "A fair.")]) is None


def test_names_from_the_work_the_question_or_the_world_are_not_invented():
    for reply in "Mr. Finch of Quay Street had it.", "Not for all of Paris.", "是王先生送来的。":
        assert reason(reply, cites_passage=True) is None
    assert reason("I know no Lord Ashby.", "Was it Ashby?", cites_passage=True) is None


def test_an_assistants_phrase_is_rejected_only_in_a_recipe_that_is_only_talk():
    reply = "Porridge. Feel free to ask if you want more."
    assert reason(reply) is None
    assert reason(reply, chain={"only_talk": True}) == "out_of_character"


def test_a_turn_that_repeats_an_earlier_one_is_rejected():
    said = "The tide waits for nobody, and neither does my supper."
    chat = [turn("user", "Hello."), turn("assistant", said), turn("user", "Well?")]
    assert reason(said, history=chat) == "repeated_turn"
    assert reason("Come back at dawn.", history=chat) is None
