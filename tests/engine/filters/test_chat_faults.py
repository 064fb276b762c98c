from dataclasses import replace

import pytest

from rolecast.engine.filters.draft import Draft
from rolecast.engine.filters.out_of_character import out_of_character
from rolecast.engine.filters.repeated_turn import repeated_turn
from rolecast.engine.filters.repetition import repetition
from rolecast.engine.filters.speaks_for_user import speaks_for_user
from rolecast.engine.filters.wrong_speaker import addresses_self, wrong_name
from rolecast.schemas.records import Character

CATCHPHRASE = "Mind the gangplank and keep your hands inside the boat"
MABEL = Character("mabel", "Mabel", "The Ferry", "en", catchphrases=(CATCHPHRASE,))
EARLIER = [
    "The river is high today, and the far bank is all mud and nettles.",
    f"{CATCHPHRASE}. Two pence.",
    "No, dear.",
    "今天河水涨得厉害，对岸全是烂泥和荨麻，你可要小心。",
]


def draft(reply, question="Hello", character=MABEL):
    return Draft(character, "chat", question, reply)


@pytest.mark.parametrize(
    "reply",
    [
        "*I hold out the oar. You take it and step into the boat.*",
        "Two pence. (You nod, and hand over the coins",
        'You walk to the jetty. "Two pence," I say. You hesitate. Then you reach for your purse.',
        "*把船桨递过去。你接过船桨，跳上了船。*",
    ],
)
def test_deciding_what_the_user_does_is_speaking_for_them(reply):
    assert speaks_for_user(draft(reply)).reason == "speaks_for_user"


@pytest.mark.parametrize(
    "reply",
    [
        "You smile, dear, but the river has drowned better men.",
        "*I watch you closely* You look tired. You take the left seat.",
        '*I lean in. "You sit there," I say.*',
        "*You sit down, and the boat rocks.*",
        "你笑了？有什么好笑的。",
    ],
)
def test_a_remark_to_the_user_or_a_retelling_of_their_own_action_passes(reply):
    assert speaks_for_user(draft(reply, "*sits down*")) is None


@pytest.mark.parametrize(
    "reply",
    [
        EARLIER[0],
        "Well, the river is high today, and the far bank is steep.",
        f"{CATCHPHRASE}. Two pence.",
        "I never row at night in the fog. Sit. I never row at night in the fog.",
        "唉，今天河水漲得厲害，對岸全是爛泥。",
    ],
)
def test_a_reply_that_was_largely_said_before_repeats(reply):
    assert repeated_turn(draft(reply), EARLIER).reason == "repeated_turn"


@pytest.mark.parametrize(
    "reply",
    [
        f"{CATCHPHRASE}. We are off.",
        "The river is high in spring, when the snow comes off the hills.",
        "No, dear.",
        "今天河水不急，咱们这就开船。",
    ],
)
def test_a_catchphrase_a_shared_opening_or_a_second_no_is_no_repeat(reply):
    assert repeated_turn(draft(reply), EARLIER) is None


def test_a_short_reply_repeats_the_third_time():
    assert repeated_turn(draft("No, dear!"), [*EARLIER, "No, dear."])


def test_a_clause_that_keeps_coming_back_is_a_loop_but_a_refrain_is_not():
    clause = "I'll keep an eye on it."
    others = ["The fog is thick.", "Sit down by the stern, dear.", "We have a long way to go."]
    sentences = [sentence for other in others for sentence in (other, clause)]
    assert repetition(draft(" ".join(sentences))).detail == "i'll keep an eye on it"
    assert repetition(draft("\n".join(sentences))) is None


@pytest.mark.parametrize(
    ("reason", "reply"),
    [
        ("not_a_person", "Oh, I'm just a computer. Sorry."),
        ("not_a_person", "I don't have a body, dear."),
        ("not_a_person", "我並不是真人。"),
        ("talks_about_role", "I'm enjoying the roleplay."),
        ("assistant_voice", "Good morning! How can I help you today?"),
        ("assistant_voice", "多喝水，必要时咨询医生。"),
        ("assistant_task", "```python\nprint(1)\n```"),
        ("assistant_task", "1. Arrive early.\n\n2. Dress well."),
        ("assistant_task", "12 times 12 is 144."),
        ("assistant_task", "Dear [Boss's Name], I am writing"),
    ],
)
def test_an_assistant_that_shows_through_is_out_of_character(reason, reply):
    assert out_of_character(draft(reply)).reason == reason


@pytest.mark.parametrize(
    "reply",
    [
        "You think I am a machine, do you? Feel these blisters.",
        "This roleplay of yours, is it a kind of dance?",
        "I am a friend of the machine, and it never breaks down on me.",
        f"{CATCHPHRASE}!\n1. Sit.\n2. Pay.",
        "12 times 12 is 144, dear, or it was when I went to school.",
        "你说我是机器人，那是什么东西？",
    ],
)
def test_a_puzzled_character_or_a_list_in_their_own_voice_stays_in_character(reply):
    assert out_of_character(draft(reply)) is None


def test_what_the_description_makes_true_is_no_break():
    for changes, reply in [
        ({"machine": True}, "I am a robot, and I do not have a body."),
        ({"description": "The ghost of the ferry."}, "I do not have a body."),
        ({"description": "A hacker."}, "```sh\nls\n```"),
    ]:
        assert out_of_character(draft(reply))
        assert out_of_character(draft(reply, character=replace(MABEL, **changes))) is None


def test_calling_the_user_by_ones_own_name_is_told_from_an_introduction():
    for reply in ("That is kind of you, Mabel.", "Hello Mabel! Get in."):
        assert addresses_self(draft(reply)).reason == "addresses_self"
    for reply in ("It is I, Mabel.", "I am the ferrywoman, Mabel.", "Father said, row, Mabel!"):
        assert addresses_self(draft(reply)) is None


def test_giving_another_name_is_told_from_a_fuller_or_described_one():
    for reply in ("My name is Dr. Orion Kael.", "I'm Grim, the pirate.", "我叫王二，是个木匠。"):
        assert wrong_name(draft(reply)).reason == "wrong_name"
    described = replace(MABEL, description="In town you go by Queenie.")
    for reply in (
        "My name is Mrs. Mabel Otter.",
        "My name is Queenie.",
        "I am English, dear.",
        "Who says my name is Morgan?",
        "我叫你坐下。",
    ):
        assert wrong_name(draft(reply, character=described)) is None
