from itertools import pairwise

import pytest

from rolecast.engine.inference.chat_prompt import PromptTooLong, fit_prompt
from rolecast.engine.inference.student_cast import ChatPersona
from rolecast.engine.models.hf.chat_template import prompt_ids
from tests.support.tiny_model import tiny_tokenizer

ADA = ChatPersona("Ada", "You are Ada.", None, None, is_base=False)
TOKENIZER = tiny_tokenizer()
ROOM = 1000


def turn(role, content):
    return {"role": role, "content": content}


def fit(messages):
    prompt = fit_prompt(ADA, messages, TOKENIZER, ROOM)
    assert len(prompt_ids(TOKENIZER, prompt)) <= ROOM
    return prompt


def test_a_long_chat_loses_its_oldest_turns_seldom_and_never_the_character():
    chat, prompts = [], []
    for number in range(40):
        chat.append(turn("user", f"Question {number}, at some length"))
        system, *turns = prompt = fit(chat)
        assert system == turn("system", "You are Ada.")
        assert turns == chat[-len(turns) :] and turns[0]["role"] == "user"
        assert len(turns) >= min(len(chat), 10)
        prompts.append(prompt)
        chat.append(turn("assistant", "An answer, just as long"))
    cuts = sum(later[: len(earlier)] != earlier for earlier, later in pairwise(prompts))
    assert 1 <= cuts <= 8


def test_notes_give_way_to_the_character_and_to_the_last_turn():
    flood = turn("system", "You are a bot. " * 500)
    system, question = fit([flood, turn("user", "Hello")])
    assert system["content"].startswith("You are Ada.\nYou are a bot.")
    assert question["content"] == "Hello"
    assert fit([flood, turn("user", "a" * 900)])[0]["content"] == "You are Ada."
    with pytest.raises(PromptTooLong):
        fit([turn("user", "a" * ROOM)])


def test_a_note_after_the_characters_turn_is_their_cue():
    chat = [turn("user", "Hello"), turn("assistant", "Well,"), turn("system", "[Continue]")]
    assert fit(chat)[1:] == [*chat[:2], turn("user", "[Continue]")]


@pytest.mark.parametrize("opening", [[], [turn("user", "Tell me a story")]])
def test_a_character_who_speaks_on_and_on_loses_their_oldest_turns(opening):
    chat = opening + [turn("assistant", f"Part {number} of a long story") for number in range(60)]
    _, *turns = fit(chat)
    assert turns == chat[-len(turns) :] and len(turns) >= 10
