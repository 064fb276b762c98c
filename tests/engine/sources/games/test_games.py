import json
import random
import re
from itertools import groupby, pairwise

import pytest

from rolecast.engine.sources.read import read_sources
from rolecast.jobs import cast
from rolecast.schemas.errors import BadInput
from rolecast.schemas.sources import Source
from tests.support.game_scripts import GAMES, WRITERS, random_story, successions


def scenes(result):
    by_scene = groupby(result.lines, key=lambda line: line.scene)
    return [[(line.speaker, line.text) for line in lines] for _, lines in by_scene]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    return folder


@pytest.mark.parametrize("name", GAMES)
def test_a_reply_follows_its_own_choice_and_the_player_is_not_cast(read, name):
    result = read(GAMES[name], name)
    assert scenes(result) == [
        [
            (None, "Fog lies on the river."),
            ("Wenna", "The fare is 2 pence, and no less."),
            ("Osric", "Shall we pay?"),
            ("Player", "Pay her."),
            ("Wenna", "Come aboard."),
            ("Osric", "At last."),
        ],
        [("Player", "Haggle."), ("Wenna", "Then swim.")],
    ]
    assert result.speech_counts == {"Wenna": 3, "Osric": 2}
    assert result.file.notes == ()
    assert "Then" in GAMES[name].split("\n")[result.lines[-1].file_line - 1]


@pytest.mark.parametrize("name", WRITERS)
def test_in_a_random_story_each_line_is_read_once_and_can_follow_the_one_before(read, name):
    for seed in range(25):
        story = random_story(random.Random(seed))
        text = WRITERS[name](story)
        possible = successions(story)
        found = [[text for _, text in scene] for scene in scenes(read(text, name))]
        pairs = {pair for scene in found for pair in pairwise(scene)}
        assert pairs <= possible, seed
        replies = [text for scene in found for text in scene if text.startswith("Line")]
        assert sorted(replies) == sorted(re.findall(r"Line \d+\.", text)), seed
        answered = {second for first, second in pairs if first.startswith("Choice")}
        for reply in replies:
            cues = [first for first, second in possible if second == reply]
            assert reply in answered or not cues or any("Line" in cue for cue in cues), seed


@pytest.mark.parametrize("name", GAMES)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", " \n\n").encode("utf-8-sig"),
        lambda text: text.replace("    ", "\t").rstrip().encode(),
    ],
)
def test_a_script_reads_the_same_however_it_is_saved(read, name, save):
    assert scenes(read(save(GAMES[name]), name.upper())) == scenes(read(GAMES[name], name))


@pytest.mark.parametrize(("name", "format"), [("ferry.rpy", "renpy"), ("ferry.yarn", "yarn")])
def test_a_script_saved_as_text_is_recognised(read, name, format):
    assert read(GAMES[name], "ferry.txt").file.format == format


def test_renpy_names_come_from_every_kind_of_definition(read):
    script = '''
init:
    $ w = DynamicCharacter("w_name", image="wenna")
    $ thought = Character(None, what_italic=True)
define character.o = Character(name="Osric")
define shouting = Character(kind=o)
define mc = Character("Alex")
define who = Character("???")
default w_name = "???"
label start:
    $ w_name = "Wenna"
    w "100%% {{sure}, [[sic] and \\"quoted\\"."
    extend " Truly."
    thought "Was she?"
    shouting "[w]!" with vpunch
    mc """
    Hello.

    Again.
    """
    who "Psst."
    "Toll man" "{size=+2}Halt, [stranger].{/size}"
translate french start_1:
    w "Bonjour."
'''
    result = read(script, "a.rpy")
    assert scenes(result) == [
        [
            ("Wenna", '100% {sure}, [sic] and "quoted". Truly.'),
            (None, "Was she?"),
            ("Osric", "Wenna!"),
            ("Player", "Hello. Again."),
            ("???", "Psst."),
            ("Toll man", "Halt, …."),
        ]
    ]
    assert set(result.speech_counts) == {"Wenna", "Osric", "Toll man"}
    assert "no value in the sources" in result.file.notes[0]


def test_conditions_in_a_row_are_alternatives_that_each_answer_the_player(read):
    script = """title: A\n---\nPlayer: Well?
<<if $won>>\nWenna: You won.\n<<endif>>\n<<if $lost>>\nWenna: You lost.\n<<endif>>
=> Osric: Hm.\n=> Osric: Ha.\n===\n"""
    assert scenes(read(script, "a.yarn")) == [
        [("Player", "Well?"), ("Wenna", "You won.")],
        [("Player", "Well?"), ("Wenna", "You lost."), ("Osric", "Hm.")],
        [("Osric", "Ha.")],
    ]


FLAGS = {
    "a.rpy": """label start:
    menu:
        "Tea.":
            $ drink = "tea"
        "Rum.":
            $ drink = "rum"
    jump bar
label bar:
    if drink == "rum":
        "Wenna" "Rum it is."
    elif drink == 'tea':
        "Wenna" "Tea it is."
""",
    "a.yarn": """title: A\n---
-> Tea.\n    <<set $tea to true>>\n-> Rum.\n    <<set $tea to false>>
<<if $tea>>\nWenna: Tea it is.\n<<endif>>\n<<if not $tea>>\nWenna: Rum it is.\n<<endif>>\n===\n""",
    "a.ink": """* [Tea.]\n~ drink = 1\n* [Rum.]\n~ drink = 2\n-
{ drink == 1:\nWenna: Tea it is.\n- drink == 2:\nWenna: Rum it is.\n}\n""",
}


@pytest.mark.parametrize("name", FLAGS)
def test_a_condition_on_what_a_menu_set_follows_the_choice_that_set_it(read, name):
    assert sorted(scenes(read(FLAGS[name], name))) == [
        [("Player", "Rum."), ("Wenna", "Rum it is.")],
        [("Player", "Tea."), ("Wenna", "Tea it is.")],
    ]


def test_nobody_calls_the_player_player(read):
    script = 'label a:\n  "Wenna" "Hey [player_name]!"\n  "Osric" "That is [player_name]\'s hat."'
    greeting, remark = read(script, "a.rpy").speeches
    assert greeting == ("Wenna", "Hey!")
    assert re.fullmatch(r"That is (?!Player)\w+'s hat\.", remark[1])


def test_a_colon_makes_a_speaker_only_where_the_language_has_it_so(read):
    ink = ">>> CAMERA: zoom\nHush. #speaker: Wenna\nListen: the wind.\nOsric: I hear it."
    assert read(ink, "a.ink").speeches == [
        ("Wenna", "Hush."),
        ("Wenna", "Listen: the wind."),
        ("Osric", "I hear it."),
    ]
    yarn = "title: A\n---\nMan with hat: Hush.\n===\n"
    assert read(yarn, "a.yarn").speeches == [("Man with hat", "Hush.")]


def test_yarn_reads_links_escapes_and_a_chapter_tag(read):
    script = """title: A\ntags: dock chapter2\n---
Wenna: Berth \\#2 \\[left\\], at 12:30. [select value={$g} m="Sir" f="Madam"/]?
[[Go aboard.|B]]\n[[Stay.|C]]\n===
title: B\n---\nWenna: Sit.\n===\ntitle: C\n---\nWenna: Suit yourself.\n===\n"""
    result = read(script, "a.yarn")
    assert scenes(result) == [
        [("Wenna", "Berth #2 [left], at 12:30. Madam?")],
        [("Player", "Go aboard."), ("Wenna", "Sit.")],
        [("Player", "Stay."), ("Wenna", "Suit yourself.")],
    ]
    assert result.lines[0].scene.endswith("chapter2, A")


def test_an_ink_speaker_tag_holds_until_the_next_on_its_own_branch(read):
    script = """Hello! #speaker:Wenna #portrait:glad
-> main
== main
= ask
Crossing?
+ "Yes[."]," I said.
    Not him too. #speaker: Osric
+ [No] A <color=\\#f00>pity</color>. -> bye
= bye
{ rich:
    - 0: Go.
    - else: Come again.
}
"""
    assert scenes(read(script, "a.ink")) == [
        [("Wenna", "Hello!")],
        [("Wenna", "Crossing?"), ("Player", "Yes."), ("Osric", "Not him too.")],
        [("Player", "No"), ("Wenna", "A pity.")],
        [("Wenna", "Go.")],
        [("Wenna", "Come again.")],
    ]


def test_a_later_chapters_line_or_choice_is_never_given_to_an_earlier_one(read):
    script = """
label chapter1:
    "Wenna" "Back again?"
    return
label chapter3:
    scene cellar
label cellar:
    "Osric" "He is down here."
    menu:
        "Tell her that he is alive.":
            jump chapter1
"""
    assert [(line.chapter, line.text) for line in read(script, "a.rpy").lines] == [
        (1, "Back again?"),
        (3, "He is down here."),
        (3, "Tell her that he is alive."),
    ]


def test_the_source_can_name_the_player(read):
    result = read(GAMES["ferry.yarn"], "a.yarn", player="Osric")
    assert result.speech_counts == {"Wenna": 3}


PROJECT = {
    "game/zz_cast.rpy": 'define w = Character("Wenna Tarn")\ndefine o = Character("Osric")\n',
    "game/options.rpy": 'define config.name = _("Ferry Tales")\n',
    "game/a.rpy": 'label start:\n  o "Hello."\n  menu:\n    "Ask the fare.":\n      call fare\n',
    "game/more/b.rpy": 'label fare:\n  w "Two pence."\n  return\n',
    "game/pier.yarn": "title: Pier\n---\nWenna: Mind the step.\n===\n",
    "game/wenna.json": json.dumps({"name": "Wenna Tarn", "personality": "Dry."}),
    "game/images/pier.png": "not a card",
    "game/tl/french/a.rpy": 'translate french start_1:\n  o "Salut."\n',
    "game/world_bible.md": "# The river\n\nIt floods in spring.",
    "game/credits.txt": "Thanks to everybody.",
    "renpy/common/00start.rpy": 'label _start:\n  "Engine" "Loading."\n',
    "log.txt": "Version: 8\nPlatform: Linux\nVersion: 8\nPlatform: Linux\n",
}


def test_a_projects_folder_is_one_work_with_one_cast(tmp_path):
    result = cast(write(tmp_path, PROJECT))
    assert {line.work for line in result.lines} == {"Ferry Tales"}
    assert [(one.name, one.aliases, one.speeches, one.description) for one in result.speakers] == [
        ("Wenna Tarn", ("Wenna",), 2, "Dry."),
        ("Osric", (), 1, None),
    ]
    assert result.files[-2].format == "lore"
    in_other_file = [line.text for line in result.lines if line.file.endswith("b.rpy")]
    assert in_other_file == ["Ask the fare.", "Two pence."]
    assert re.search("Left out .*credits.txt: no dialogue found", str(result))


def test_a_script_has_its_folders_chapter_or_its_own_sources(tmp_path):
    names = ["a_intro.ink", "chapter3/act1.ink", "side/cellar.ink"]
    folder = write(tmp_path / "pier", {name: f"Wenna: This is {name}." for name in names})
    sources = [
        Source(path=str(folder)),
        Source(path=str(folder / names[0]), chapter=0),
        Source(path=str(folder / names[2]), chapter=2),
    ]
    lines = read_sources(sources, tmp_path).lines
    assert [(line.work, line.chapter) for line in lines] == [("pier", 0), ("pier", 3), ("pier", 2)]


def test_files_that_are_named_one_by_one_share_their_characters(tmp_path):
    folder = write(tmp_path, PROJECT) / "game"
    result = cast([folder / "more/b.rpy", folder / "zz_cast.rpy"])
    assert [(one.work, one.name) for one in result.speakers] == [("b", "Wenna Tarn")]
    assert "no source names the speakers w;" in str(cast(folder / "more/b.rpy"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.rpy", 'label a:\n  "W" "Up.\n', "a.rpy:2: a quotation mark"),
        ("a.rpy", 'define w = Character("W"\nw "Up."', "a.rpy:1: a bracket"),
        ("a.rpy", 'define w = Character("W")', "no character speaks"),
        ("a.rpy", "".join(f"{' ' * i}if x:\n" for i in range(70)), "limit is 64 levels"),
        ("a.yarn", "title: A\n---\n<<endif>>\n===", "a.yarn:3: this <<endif>> has no <<if>>"),
        ("a.yarn", "title: A\n---\n" + "<<if $x>>\n" * 70, "limit is 64 levels"),
        ("a.yarn", "title: A\n---\nW: Up.\ntitle: B\n---", "a.yarn:4: the node above"),
        ("a.ink", "{" * 70 + "x" + "|}" * 70, "limit is 64 levels"),
        ("a.ink", "It rained.\n* [Wait.]\nIt stopped.", "no character speaks"),
        *((name, "a\n" * 1_000_001, "limit is 1,000,000") for name in GAMES),
    ],
    ids=lambda value: value[:12],
)
def test_a_faulty_script_is_refused_with_its_cause(read, name, content, message):
    with pytest.raises(BadInput, match=message):
        read(content, name, encoding="utf-8")
