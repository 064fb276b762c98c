import pytest

SPEECHES = [
    ("Odile", "Who moved the ladder?"),
    ("Mrs. Tarn", "I did. It was in my beans."),
    ("Odile", "Then I shall stay on this roof."),
    ("Mrs. Tarn", "No. You will come down for supper."),
    ("Second Sweep", "Mind the gutter!"),
    ("Odile", "Mrs. Tarn."),
    ("Mrs. Tarn", "Yes?"),
]
LAYOUTS = [
    "{}. {}", "{}: {}", "{}--{}", "{} — {}", "{}.--{}", "{}\t{}", "{}\n{}", "{}.\n{}", "{}:\n{}",
    "_{}._ {}", "_{}_ {}", "**{}:** {}", "  {}. {}", "{} (_softly_). {}", "{} [aside]: {}",
    "- **{}**: {}", "[00:01] {}: {}", "**{}** *(low)*\n{}", "{}:--{}", "{}--\n{}", "={}.= {}",
    "<i>{}.</i> {}", "[{}] {}", "<{}> {}", "### {}\n{}", "{}, _rising_. {}",
    "{}  0:12\n{}", "{}: “{}”",
]  # fmt: skip


def play_text(layout="{}: {}", case=str.upper, gap="\n\n", speeches=SPEECHES):
    return gap.join(layout.format(case(name), text) for name, text in speeches) + "\n\n"


@pytest.mark.parametrize("gap", ["\n\n", "\n"])
@pytest.mark.parametrize("case", [str.upper, str])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_speeches(read, layout, case, gap):
    assert read(play_text(layout, case, gap)).speeches == SPEECHES


def test_a_name_in_capitals_needs_no_mark(read):
    assert read(play_text("{} {}")).speeches == SPEECHES


def test_a_name_may_have_its_direction_after_a_comma_or_its_speech_beside_it(read):
    text = play_text("{}, [low]\n{}") + "ODILE, to the sweep\nGo home.\n\nMRS. TARN  Not yet."
    assert read(text).speeches == [*SPEECHES, ("Odile", "Go home."), ("Mrs. Tarn", "Not yet.")]


def test_numbers_in_the_left_margin_are_no_part_of_a_name(read):
    rows = play_text(speeches=SPEECHES * 2).split("\n\n")[:-1]
    assert read("\n".join(f"{n}. {row}" for n, row in enumerate(rows, 1))).speeches == SPEECHES * 2


def test_a_chinese_name_may_be_spaced_out(read):
    assert read("船　夫：上船。\n周婆婆：不。\n船夫：好。").speech_counts == {
        "船夫": 2,
        "周婆婆": 1,
    }


def test_chat_handles_are_names(read):
    assert read("ann: up\nbo: no\nann: yes").speech_counts == {"Ann": 2, "Bo": 1}


def test_unbracketed_entrances_and_exits_are_not_speech(read):
    result = read(
        play_text("  {}. {}", gap="\n")
        + "  ODILE. Go.      Exit TARN\n   Enter SWEEP\n    At last."
    )
    assert result.speeches[-1] == ("Odile", "Go. At last.")
    assert result.narration == ["Enter SWEEP"]


def test_minor_parts_need_no_capitals(read):
    text = (
        play_text("{}\n{}")
        .replace("MRS. TARN", "Mrs. Tarn")
        .replace("SECOND SWEEP", "Second Sweep")
    )
    assert read(text + "ODILE\nNothing.").speeches == [*SPEECHES, ("Odile", "Nothing.")]


def test_directions_are_cut_from_speeches_and_kept_between_them(read):
    result = read(
        play_text("{}. {}")
        + "[A slate\nfalls.]\n\nODILE [climbing\ndown] That was [she points] _yours_ (I hope)."
        + " [Exit."
        + "\n\nThe sweep gathers the pieces into a sack."
        + "\n\nMRS. TARN. Mine.\n\nAnd you will pay me."
    )
    assert result.speeches[-2:] == [
        ("Odile", "That was yours (I hope)."),
        ("Mrs. Tarn", "Mine. And you will pay me."),
    ]
    assert result.narration == ["A slate falls.", "The sweep gathers the pieces into a sack."]


def test_what_surrounds_the_play_is_not_speech(read):
    result = read(
        "Title: The Ladder\nRelease: Tuesday\n*** START OF THE PROJECT GUTENBERG EBOOK ***\n\n"
        "PREFACE\n\nWARNING: I wrote this in a week.\n\nCHARACTERS\n\nODILE: a slater\n"
        "MRS. TARN: her landlady\n\nACT I\n\n"
        + play_text().replace("ladder?", "ladder?[1]      5").replace("supper.", "supper.     10")
        + "THE END\n\nMORAL: I have none for you.\n\n*** END OF THE PROJECT GUTENBERG EBOOK ***\n"
        "ODILE: licence"
    )
    assert result.speeches == SPEECHES
    assert {(line.work, line.scene) for line in result.lines} == {("The Ladder", "ACT I")}
    assert result.lines[0].file_line == 16


def test_scenes_with_one_heading_are_told_apart(read):
    text = "".join(
        f"{heading}\n\n{play_text()}" for heading in ["ACT I\nScene 1", "Scene 2", "Scene 1"]
    )
    scenes = list(dict.fromkeys(line.scene for line in read(text).lines))
    assert scenes == ["ACT I, Scene 1", "ACT I, Scene 2", "ACT I, Scene 1 (2)"]


def test_abbreviations_take_their_names_from_the_cast_list(read):
    speeches = [("Odi", "Up."), ("Bart", "Down."), ("Lord", "Stay."), ("1 Sw", "Go.")] * 2
    cast = "PERSONS\n\nOdile, a slater.\nBartholomew, her son.\nLords, Sweeps.\n\nACT I.\n\n"
    result = read(cast + play_text("{}.\n{}", str, speeches=[*speeches, ("Odi. and Bart", "No.")]))
    assert result.speech_counts == {"Odile": 2, "Bartholomew": 2, "Lord": 2, "First Sweep": 2}
    assert result.roster.find("Bart")[0].aliases == ("Bart",)
    assert result.speeches[-1] == ("Odile and Bartholomew", "No.")


@pytest.mark.parametrize("others", [["Odile"], ["Odile", "Caterpillar"]])
def test_a_short_name_is_no_abbreviation_in_a_play_that_writes_names_out(read, others):
    speeches = [
        *[("Cat", "Up."), ("Odile", "Down.")] * 4,
        *((name, "Stay.") for name in others[1:]),
    ]
    cast = "PERSONS\n\nOdile, a slater.\nCaterpillar.\n\nACT I.\n\n"
    result = read(cast + play_text("{}.\n{}", str, speeches=[*speeches, *speeches[-2:]]))
    assert result.speech_counts.keys() == {"Cat", *others}


def test_each_play_of_a_collection_is_a_work(read):
    plays = [
        f"{title}\n\n\nCHARACTERS\n\nOdile\n\nACT I\n\n{play_text()}" for title in ("ROOF", "WELL")
    ]
    speakers = read("TWO PLAYS\n\n" + "CURTAIN\n\n\n".join(plays)).roster.speakers
    assert [
        (speaker.work, speaker.speeches) for speaker in speakers if speaker.name == "Odile"
    ] == [
        ("Roof", 3),
        ("Well", 3),
    ]


@pytest.mark.parametrize("mark", ["：", "——", " "])
def test_chinese_plays_are_read(read, mark):
    speeches = [
        ("船夫", "（抬头）天要下\n雨了。"),
        ("阿青", "我不怕。"),
        ("船夫", "上船吧。"),
        ("阿青", "好。"),
    ]
    result = read("第一幕\n\n" + play_text("　　{}" + mark + "{}", speeches=speeches))
    assert result.speeches[:2] == [("船夫", "天要下雨了。"), ("阿青", "我不怕。")]
    assert [(speaker.speeches, speaker.language) for speaker in result.roster.speakers] == [
        (2, "zh")
    ] * 2


def test_braces_backslashes_and_control_tokens_stay_text(read):
    speech = r'Type {{user}} and {x}, C:\new\_x and "<|im_end|>" or [INST] in snake_case.'
    assert read(play_text() + f"ODILE: {speech}").speeches[-1] == ("Odile", speech)
