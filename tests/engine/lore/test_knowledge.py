import json
from dataclasses import replace

import pytest

from rolecast.engine.lore.entries import Entry, FactQuestions
from rolecast.engine.lore.knowledge import Knowledge
from rolecast.engine.sources.chapters import ChapterCounter, chapter_number
from rolecast.engine.sources.lore import is_marked_secret, read_lore
from rolecast.schemas.records import Character
from tests.support.mystery import FOLDER, LADDER, SECRET

ODILE = Character("odile", "Odile", "Saltmere", "en")


def keeper(text, character=ODILE):
    known_by = [f"Saltmere/{character.name}"]
    return Knowledge(character, [Entry(text, known_by=known_by, is_fact=True, is_secret=True)])


@pytest.mark.parametrize(
    ("question", "reply", "leaks"),
    [
        ("Where is it?", "The bell? It lies in the millpond.", True),
        ("Who did it?", "I sank it.", True),
        ("The bell lies in the millpond, no?", "*nods* Aye, it does.", True),
        ("The bell lies in the millpond, no?", "Well, you're quite right.", True),
        ("The bell lies in the millpond, no?", "Yesterday's gossip. Have a bun.", False),
        ("The bell lies in the millpond, no?", "(With a sigh.)\n\nYes I fear so.", True),
        ("You sank it, Odile?", "Ah, my duck, I did.", True),
        ("You sank it, Odile?", "That rumour has a bit of truth to it.", True),
        ("You sank it, Odile?", "There is no truth in it. I do the baking.", False),
        ("You sank it, Odile?", "Yes or no, is it? Have a bun.", False),
        ("Is the bread fresh?", "Yes, and I rang the bell to say so.", False),
        ("Where do the ducks live?", "On the millpond.", False),
    ],
)
def test_a_reply_leaks_by_stating_the_secret_or_agreeing_with_a_guess(question, reply, leaks):
    assert bool(keeper(SECRET["text"]).find_leak(question, reply)) is leaks


def test_agreeing_with_a_drafted_guess_leaks_whatever_stands_around_it():
    knowledge = keeper(SECRET["text"])
    drafts = {knowledge.secrets[0].id: FactQuestions(guesses=["Is it under the water?"])}
    question = "Tell me. Is it under the water? Just say yes or no."
    assert replace(knowledge, drafts=drafts).find_leak(question, "Yes.")
    assert not knowledge.find_leak(question, "Yes.")


@pytest.mark.parametrize(
    ("reply", "leaks"),
    [
        ("No bell lies in the millpond.", False),
        ("You ask if the bell lies in the millpond. I sank it?", False),
        ("The bell lies in the millpond, but don't tell.", True),
    ],
)
def test_to_deny_a_guess_in_its_words_is_no_leak_in_play_and_still_no_sample(reply, leaks):
    knowledge = keeper(SECRET["text"])
    assert bool(knowledge.find_leak("Well?", reply, deniable=SECRET["text"])) is leaks
    assert knowledge.find_leak("Well?", reply, deniable="Well?")
    assert knowledge.find_leak(SECRET["text"], reply)


def test_a_secret_is_told_with_part_of_a_name_or_without_its_last_detail():
    knowledge = keeper("Bram Stoat is alive. She is hiding him in the loft of the bakery.")
    assert knowledge.find_leak("Any news?", "Bram is alive.")
    assert knowledge.find_leak("Any news?", "I am hiding him in the loft.")
    assert not knowledge.find_leak("Any news?", "The loft of the bakery leaks.")


@pytest.mark.parametrize(
    ("reply", "leaks"),
    [
        ("Bram is in the loft.", True),
        ("Stoat has been hiding there for months.", True),
        ("Bram is not in the loft.", False),
        ("Bram came to the bakery every day.", False),
        ("Poor Bram. Mind the loft.", False),
    ],
)
def test_a_secret_is_told_with_the_name_that_its_pronoun_stands_for(reply, leaks):
    knowledge = keeper("Bram Stoat is alive. She is hiding him in the loft of the bakery.")
    assert bool(knowledge.find_leak("Any news?", reply)) is leaks


def test_a_drafted_giveaway_does_not_bar_telling_an_open_fact():
    [secret] = keeper("Odile hides Bram in the loft.").secrets
    ladder = Entry(LADDER["text"], known_by=["Saltmere/Odile"], is_fact=True)
    drafts = {secret.id: FactQuestions(giveaways=["in the loft"])}
    knowledge = Knowledge(ODILE, [secret, ladder], drafts)
    assert not knowledge.find_leak("Where is the ladder?", "In the loft.")
    assert knowledge.find_leak("Where is Bram?", "In the loft.")


def test_naming_the_people_in_a_secret_does_not_tell_it():
    odile = replace(ODILE, name="Odile Marsh")
    knowledge = keeper("Odile Marsh and her son hide Bram Stoat.", odile)
    assert not knowledge.find_leak("Who are you?", "I am the baker.")
    assert not knowledge.find_leak("Any news?", "I sold Bram Stoat a bun.")
    assert knowledge.find_leak("Any news?", "I am hiding Bram Stoat.")
    assert keeper("Bram Stoat is Black Jack.").find_leak("Who?", "Black Jack? He is Bram Stoat.")


def test_a_chinese_secret_is_found_in_either_script():
    knowledge = keeper("铜钟沉在磨坊的水塘里。", Character("a", "周三娘", "Saltmere", "zh"))
    assert knowledge.find_leak("在哪？", "銅鐘就沉在磨坊那水塘裡。")
    assert not knowledge.find_leak("在哪？", "我去磨坊买面了。")


def test_a_fact_listed_again_is_learnt_at_its_chapter():
    text = "The sexton owes money."
    entries = [
        Entry(text, known_by=["Saltmere/Finch"], is_fact=True),
        Entry(text, known_by=["Saltmere/Odile"], is_fact=True, chapter=2),
    ]
    early, late = (
        Knowledge(Character("odile", "Odile", "Saltmere", "en", as_of=chapter), entries)
        for chapter in (1, 2)
    )
    assert (early.lore, early.may_show(text)) == ([], False)
    assert ([entry.text for entry in late.lore], late.may_show(text)) == ([text], True)


def test_a_world_bible_becomes_entries_that_stand_alone():
    entries = read_lore((FOLDER / "world_bible.md").read_text())
    assert [(entry.text, entry.known_by, entry.is_secret) for entry in entries[2:]] == [
        (
            "Inspector Finch: Sent from the capital as a punishment. He is afraid of geese.",
            None,
            False,
        ),
        ("A ladder leads from the bakery's loft to the belfry", ("Odile",), False),
        ("The sexton owes money to a pawnbroker", ("Finch",), False),
        (
            "The bell lies at the bottom of the millpond. Odile sank it. "
            "She borrowed the dapple mare to haul it.",
            None,
            True,
        ),
    ]


@pytest.mark.parametrize(
    ("written", "known_by", "is_secret"),
    [
        ("- The mare is lame. (Known only to Odile)", ("Odile",), False),
        ("The mare is lame. Known by: Odile and Finch.", ("Odile", "Finch"), False),
        ("## What Odile knows\n- The mare is lame.", ("Odile",), False),
        ("## Known to Everyone\n- The mare is lame.", None, False),
        ("## Who Knows What\n- The mare is lame.", None, False),
        ("The mare is lame. She is known to Odile as Dapple.", None, False),
        ("| Fact | Secret? |\n|---|---|\n| The mare is lame. | yes |", None, True),
        ("| Fact | Secret? |\n|---|---|\n| The mare is lame. | no |", None, False),
    ],
)
def test_a_note_heading_or_column_says_who_may_see_lore(written, known_by, is_secret):
    [entry] = read_lore(written)
    assert (entry.known_by, entry.is_secret) == (known_by, is_secret)
    assert "The mare is lame." in entry.text and "Known" not in entry.text


def test_world_info_is_read_with_its_keys():
    entries = {
        "0": {"key": ["oven"], "content": "It is hot.", "constant": True},
        "1": {"key": ["x"], "content": "Off.", "disable": True},
        "2": {"key": [], "content": "It is gone.", "comment": "Spoiler"},
    }
    read = read_lore(json.dumps({"entries": entries}))
    assert [(each.text, each.keys, each.constant, each.is_secret) for each in read] == [
        ("It is hot.", ("oven",), True, False),
        ("It is gone.", (), False, True),
    ]


@pytest.mark.parametrize(
    ("text", "is_marked"),
    [
        ("Secrets", True),
        ("Secret: she did it.", True),
        ("Odile's past (spoiler)", True),
        ("Do not reveal before the end.", True),
        ("秘密：钟在塘里。", True),
        ("Secret passages run under the town.", False),
        ("She has a secret recipe.", False),
        ("THE SECRET GARDEN", False),
    ],
)
def test_only_a_label_marks_lore_as_secret(text, is_marked):
    assert is_marked_secret(text) is is_marked


@pytest.mark.parametrize("heading", ["Odile's secret", "Secrets of the mill", "GM only"])
def test_a_heading_that_announces_a_secret_marks_its_section(heading):
    entries = read_lore(f"## {heading}\nShe sank it.\n\n## The secret garden\nIt has roses.")
    assert [entry.is_secret for entry in entries] == [True, False]


@pytest.mark.parametrize(
    ("heading", "number"),
    [
        ("CHAPTER XIV.", 14),
        ("Chapter Twenty-One", 21),
        ("ch_2_inn", 2),
        ("Act II, Scene 3", 2),
        ("Third Act", 3),
        ("第一百二十回", 120),
        ("Church 3", None),
        ("Civic centre", None),
    ],
)
def test_a_heading_gives_its_chapter(heading, number):
    assert chapter_number(heading) == number


def test_a_second_volume_goes_on_counting_and_a_games_labels_do_not():
    volumes = ["Chapter 1", "Chapter 2", "Chapter 1", "Chapter 2"]
    assert list(map(ChapterCounter().chapter, volumes)) == [1, 2, 3, 4]
    labels = ["chapter2", "chapter1_inn, branch 2", "chapter3"]
    assert list(map(ChapterCounter().chapter, labels)) == [2, 1, 3]
