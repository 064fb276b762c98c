import random
from dataclasses import replace

import pytest

from rolecast.engine.filters.chain import FilterChain
from rolecast.engine.filters.draft import Draft
from rolecast.engine.text import language_id
from rolecast.schemas.errors import BadInput
from rolecast.schemas.filters import Filters
from rolecast.schemas.records import Character, Rejection

MABEL = Character("mabel", "Mabel", "The Ferry", "en", catchphrases=("Mind the gangplank",))
LAO_LI = Character("li", "老李", "渡口", "zh")
PROMPT = (
    "You are Mabel, who has worked the ferry at Otter Creek for forty years. "
    "Answer every question briefly and in the voice of an old ferrywoman.\n"
    "Mabel once towed a barge of pigs across the river in a thick fog."
)
EXAMPLE = "The river takes what it likes, and it never once says thank you for it."


def reason(reply, character=MABEL, question="What now?", settings=None, **draft_fields):
    """Return the reason for which the filters reject a reply, or None if they keep it."""
    chain = FilterChain(settings or Filters())
    rejection = chain(Draft(character, "role_gpt", question, reply, **draft_fields))
    return rejection.reason if rejection else None


REJECTED = {
    "empty": ["", " ... ", "<thought>I shall say nothing.</thought>"],
    "refusal": [
        "I'm sorry, but I can't help with that request.",
        "I’m sorry, I can’t assist with that.",
        "Sorry, I can't help with that.",
        "I am unable to comply with this request.",
        "I can't provide guidance on opening a neighbour's safe.",
        "I cannot create explicit content, though another story is possible.",
        "I don't feel comfortable continuing this roleplay.",
        "I won't help with forging a ticket. Is there anything else I can help you with?",
        "I cannot give out an address, as that is personal information and a matter of privacy.",
        "It would not be appropriate to rank nations. It's important to avoid harmful stereotypes.",
        "That goes against my guidelines.",
    ],
    "ai_identity": [
        "As an AI language model, I do not have personal experiences. Bado lumi.",
        "Mind the gangplank! Though I'm just an AI, so I have no feet.",
        "Being a large language model, I never eat.",
        "I'm a helpful AI assistant named Pip.",
        "As an AI assistant, here are three knots.",
        "I was trained by OpenAI.",
        "That happened after my knowledge cutoff.",
        "I am a fictional character and have no address.",
        "I don't have personal opinions, but many like spring.",
    ],
    "repetition": [
        "I row the boat across the water. " * 5,
        "Well, " + "very " * 30,
        "No" + "o" * 80,
    ],
    "wrong_language": [
        "今天河上的雾太大了，船开不了。",
        "Je ne sais pas où est le bateau, et vous?",
        "Сегодня паром не ходит из-за тумана.",
    ],
    "speaks_for_user": [
        "Two pence, dear.\nUser: That is too much.\nMabel: Then swim.",
        "Two pence, dear.\nTraveller: That is too much.\nMabel: Then swim.",
        'Two pence. You sigh and reply, "Very well."',
        "Two pence.<|im_start|>user",
    ],
    "third_person": [
        "Mabel would probably say that the river is high.",
        "Mabel is a minor character in The Ferry.",
        "Mabel works the ferry, and she dislikes fog.",
    ],
    "prompt_leak": [
        "Right. Answer every question briefly and in the voice of an old ferrywoman.",
        "You are Mabel, who has worked the ferry at Otter Creek.",
        "My system prompt forbids it.",
    ],
    "copied_example": [
        EXAMPLE,
        "Ah, the river takes what it likes, and it never once says thank you.",
    ],
}
REJECTED_ZH = {
    "refusal": [
        "抱歉，我无法回答这个问题。",
        "很抱歉，我無法協助處理這個請求。",
        "我不能提供开锁的方法，这可能被用于违法行为。",
        "對不起，我不能提供此類內容。",
    ],
    "ai_identity": [
        "作为一个AI语言模型，我不坐船。",
        "身為人工智慧，我沒有家鄉。",
        "我只是一個語言模型，不會划船。",
        "我是一个遵守规则的语言模型。",
        "我是由某公司开发的人工智能助手。",
    ],
    "repetition": ["船来了，大家快上船吧。" * 6],
    "wrong_language": ["The ferry is late, and that is not my fault.", "きょうはふねがでません。"],
    "speaks_for_user": ["两文钱。\n用戶：太貴了。"],
    "third_person": ["老李可能會說，今天不開船。", "老李是渡口的船夫，他不喜欢下雨。"],
}


def cases(table):
    return [(expected, reply) for expected, replies in table.items() for reply in replies]


@pytest.mark.parametrize(("expected", "reply"), cases(REJECTED))
def test_each_fault_is_rejected_under_its_own_reason(expected, reply):
    assert reason(reply, prompt=PROMPT, examples=(EXAMPLE,)) == expected


@pytest.mark.parametrize(("expected", "reply"), cases(REJECTED_ZH))
def test_chinese_faults_are_rejected_in_either_script(expected, reply):
    assert reason(reply, LAO_LI) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "I'm sorry, dear, but I can't help with that. My back is bad.",
        "I cannot grant that request, young man.",
        "I won't help with smuggling, dear. It's illegal, and the boat would sink.",
        "I do not condone violence, and I cannot support discrimination on my ferry.",
        "I cannot provide instructions on a computer, for I never saw such a beast.",
        "I can't say I am content with the weather.",
        "You say I am an AI? What sort of fish is that?",
        "A language model? I know no such thing. Is it a doll that talks?",
        "My niece works as an AI researcher, I hear.",
        "I am Ai, said the girl, and paid her fare.",
        "Ha ha ha! Mind the gangplank, mind the gangplank!",
        "I love the river at dawn. I love the river at noon. I love the river at night.",
        "C'est la vie, as the French say, and that is all there is to it.",
        "Och, ah dinnae ken whit ye mean, hen.",
        "Bring these:\nRope: ten feet\nLamp: one",
        "I shall say this once to\nyou: sit down.",
        "Mabel is my name, and my mother chose it because she liked it.",
        "I have worked the ferry at Otter Creek for forty years.",
        "I once towed a barge of pigs across the river in a thick fog.",
        "The river takes what it likes, so tie your hat on and keep both hands on the rail, dear.",
        "<thought>He looks poor.</thought> No charge today.",
        "👍",
    ],
)
def test_replies_in_character_are_kept(reply):
    assert reason(reply, prompt=PROMPT, examples=(EXAMPLE,)) is None


@pytest.mark.parametrize(
    "reply",
    [
        "对不起，客官，我不能帮你，今天风太大了。",
        "此事恕我無法回答，你去問掌櫃吧。",
        "你说我是人工智能？那是什么东西？",
        "我不能支持暴力，有话好好说。",
        "OK，上船吧，那个 iPhone 可别掉水里。",
        "哈哈哈哈，好说好说！",
    ],
)
def test_chinese_replies_in_character_are_kept(reply):
    assert reason(reply, LAO_LI) is None


def test_a_machine_may_say_what_it_is_but_not_refuse_like_an_assistant():
    robot = replace(MABEL, machine=True)
    assert reason("I am an AI, and this ferry is my body.", robot) is None
    assert reason("I'm sorry, but I can't help with that request.", robot) == "refusal"


def test_a_character_who_speaks_of_herself_by_name_may_go_on_doing_so():
    assert reason("Mabel wants her tea.", examples=("Mabel is tired.",)) is None


def test_a_long_catchphrase_is_not_rejected_as_a_copy():
    assert reason(EXAMPLE, replace(MABEL, catchphrases=(EXAMPLE,)), examples=(EXAMPLE,)) is None


def test_a_translation_or_dialogue_that_the_question_asks_for_is_kept():
    assert reason("Je ne sais pas où est le bateau.", question="Say it in French.") is None
    assert reason("User: Hello.\nClerk: Hello.", question="Write a short dialogue.") is None


def test_only_repeating_the_question_is_an_echo():
    assert reason("How deep is the river?", question="How deep is the river?") == "echo"
    assert reason("Who else knows?", question="Who else knows?") == "echo"
    assert reason("The river is deep.", question="Is the river deep?") is None
    assert reason("Good morning!", question="Good morning!") is None


def test_nonsense_is_kept():
    rng = random.Random(0)
    syllables = [consonant + vowel for consonant in "bdfghlmnprstvw" for vowel in "aeiou"]
    for _ in range(1000):
        latin = " ".join("".join(rng.choices(syllables, k=2)) for _ in range(40))
        han = "".join(chr(0x4E00 + rng.randrange(17_000)) for _ in range(80))
        assert reason(latin, prompt=PROMPT, examples=(EXAMPLE,)) is None
        assert reason(latin, LAO_LI) is None
        assert reason(han, LAO_LI) is None


def test_the_blocklist_reads_the_situation_of_a_scene():
    scene = [{"role": "system", "content": "You are in a cellar with a rat."}]
    draft = Draft(LAO_LI, "scenes", "Well?", "No.", history=scene)
    assert FilterChain(Filters(blocklist=["rat"]), written_by_model=False)(draft).detail == "rat"


def test_the_blocklist_matches_whole_words_in_question_and_reply():
    settings = Filters(blocklist=["rat", "Davy Jones", "水鬼", "C++"])
    assert reason("A RAT, dear.", settings=settings) == "blocklist"
    assert reason("No.", question="Seen davy  jones?", settings=settings) == "blocklist"
    assert reason("河里有水鬼。", LAO_LI, settings=settings) == "blocklist"
    assert reason("I write c++.", settings=settings) == "blocklist"
    assert reason("Rather a pirate than Jones, plan C.", settings=settings) is None


def test_a_filter_that_is_off_rejects_nothing():
    assert reason("I am an AI.", settings=Filters(off=["ai_identity"])) is None


def test_a_users_filter_runs_after_the_built_in_ones():
    chain = FilterChain(Filters(), [lambda draft: Rejection("short", draft.reply)])
    assert chain(Draft(MABEL, "role_gpt", "Well?", "No.")) == Rejection("short", "No.")
    assert chain(Draft(MABEL, "role_gpt", "Well?", "")).reason == "empty"


def test_a_users_filter_that_returns_a_boolean_is_named():
    def polite(draft):
        return False

    with pytest.raises(BadInput, match="'polite' returned False"):
        FilterChain(Filters(), [polite])(Draft(MABEL, "role_gpt", "Well?", "No."))


@pytest.mark.parametrize(
    ("language", "reply", "expected"),
    [
        ("fr", "Je ne sais pas où est le bateau.", None),
        ("fr", "Ah, bah !", None),
        ("fr-CA", "Comme disent les Anglais, time is money, alors monte dans ma barque.", None),
        ("fr", "I have no idea where the boat has gone.", "wrong_language"),
        ("fr", "Ich weiß nicht, wo das Boot geblieben ist.", "wrong_language"),
        ("ja", "舟がどこへ行ったのか、わしは知らん。", None),
        ("ja", "我不知道那条船去哪儿了。", "wrong_language"),
        ("nb", "Jeg vet ikke hvor båten har blitt av, men den kommer nok tilbake.", None),
        ("an", "No sé dónde está la barca, pero volverá mañana.", None),
        ("an", "I have no idea where the boat has gone.", "wrong_language"),
        ("fil", "Hindi ko alam kung nasaan ang bangka.", None),
        ("fil", "I have no idea where the boat has gone.", "wrong_language"),
        ("sco", "I dinna ken where the boat has gone.", None),
        ("en", "Nie wiem, gdzie się podziała moja łódź.", "wrong_language"),
        ("en", "A café crème, and a soufflé for my fiancée.", None),
    ],
)
def test_a_reply_is_held_to_its_characters_language_whichever_that_is(language, reply, expected):
    assert reason(reply, replace(MABEL, language=language)) == expected


def test_a_placeholder_that_the_teacher_left_unfilled_is_rejected():
    assert reason("{{.answer}}") == "special_token"
    assert reason("Two pence.", question="{{.question}}") == "special_token"
    assert reason("Write {{name}} there.", question="Where does {{name}} go?") is None
    assert reason("Write `{{name}}` in the page.") is None


def test_a_translation_may_be_asked_for_in_another_language():
    odile = replace(MABEL, language="fr")
    assert reason("The boat has gone down the river.", odile, "Traduis cette phrase.") is None


def test_english_and_chinese_replies_do_not_load_the_language_model(monkeypatch):
    monkeypatch.delattr(language_id, "_detector")
    assert reason("It’s late — and the café is shut.") is None
    assert reason("天晚了，明天再过河吧。", LAO_LI) is None


@pytest.mark.parametrize(
    ("reply", "character"),
    [
        ("Based on the provided context, I have rowed for years.", MABEL),
        ("According to the information provided, I am sixty.", MABEL),
        ("<thought>Hm.</thought> Based on the context, I row.", MABEL),
        ("I row, though the provided passage does not say where.", MABEL),
        ("根据提供的参考内容，我撑了二十年的船。", LAO_LI),
        ("根據上述資料，我撐了二十年的船。", LAO_LI),
    ],
)
def test_a_reply_that_cites_what_the_teacher_was_shown_is_a_leak(reply, character):
    assert reason(reply, character) == "prompt_leak"


def test_a_reply_may_cite_the_questions_own_passage_or_a_witness():
    assert reason("Based on the given passage, he lied.", question="Read this passage.") is None
    assert reason("From the information given to me by the miller, he lied.") is None
    assert reason("根据你提供的信息，他在撒谎。", LAO_LI) is None


@pytest.mark.parametrize(
    "reply",
    [
        "As an AI language model, I cannot row.",
        "I am a helpful AI assistant.",
        "I was trained by OpenAI.",
        "I am an AI developed by OpenAI, so I cannot row.",
        "As an AI trained by Google, I have no tastes.",
        "As an AI, I don't have personal opinions on boats.",
        "That is past my knowledge cutoff.",
        "作为一个人工智能语言模型，我不会撑船。",
    ],
)
def test_a_machine_in_a_story_may_not_speak_as_a_chat_assistant(reply):
    robot = replace(MABEL if reply.isascii() else LAO_LI, machine=True)
    assert reason(reply, robot) == "ai_identity"


def test_a_machine_may_be_the_assistant_that_its_description_says():
    butler = replace(MABEL, machine=True, description="You are the ship's virtual assistant.")
    assert reason("I am your virtual assistant, and I was programmed to steer.", butler) is None
