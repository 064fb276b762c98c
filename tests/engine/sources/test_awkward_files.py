"""Small files, each of a kind that is easily misread, and their right readings."""

from pathlib import Path

import pytest

from rolecast.schemas.errors import BadInput

AWKWARD = Path(__file__).parents[2] / "fixtures/awkward"
NOON = "The ferry leaves at noon."
NOON_JA = "船は正午に出るよ。"
NOON_RU = "Паром уходит в полдень, не раньше."
# Each file's speeches by speaker, and its first speech.
READINGS = {
    "ass_bilingual.ass": ({"Wenna": 1, "Osric": 1}, "船中午开。"),
    "ass_signs.ass": ({"Wenna": 1, "Osric": 1}, NOON),
    "ass_style_speakers.ass": ({"Wenna": 2, "Osric": 1}, NOON),
    "ass_two_speakers.ass": ({"Wenna": 2, "Osric": 2}, "Come aboard."),
    "bracketed_speaker.csv": ({"Wenna": 3, "Mumble": 6, "Osric": 3}, "Who goes there?"),
    "contents_splits_work.epub": ({"Wenna": 32, "Osric": 32}, f"{NOON} That is number 00."),
    "cp1250.srt": ({"Věra": 6, "Luboš": 6}, "Přívoz odjíždí v poledne, dřív ne."),
    "cp949.txt": ({"민아": 8, "준호": 8}, "배는 정오에 떠납니다."),
    "cyrillic_names.srt": ({"Вера": 2, "Лука": 2}, NOON_RU),
    "discord.json": ({"Wenna": 2, "Osric": 2}, NOON),
    "eucjp.txt": ({"ミナト": 8, "ソラ": 8}, NOON_JA),
    "ferry.rpy": ({"Wenna": 6, "Osric": 6}, NOON),
    "ferry.yarn": ({"Wenna": 3, "Osric": 3}, "Come aboard."),
    "initials_name.txt": ({"TMO": 6, "Wenna": 6, "Osric": 6}, "Beep. The tide is 1 feet."),
    "ja_brackets.srt": ({"ミナト": 2, "ソラ": 2}, NOON_JA),
    "ja_kagi.txt": ({"ミナト": 8, "ソラ": 8}, NOON_JA),
    "koi8.txt": ({"Вера": 8, "Лука": 8}, NOON_RU),
    "list_speakers.csv": ({"Wenna Tarn": 4, "Osric Vale": 4}, "The boat leaves at 1 sharp."),
    "nested_text.json": ({"Wenna": 2, "Osric": 2}, "Two pence, and no less."),
    "order_ruby.epub": ({"Wenna": 4, "Osric": 4}, "First, the ferry leaves."),
    "quoted_heading.md": ({"Wenna": 7, "Nobody": 6, "Osric": 6}, "That will be 2 pence, please."),
    "r_table.txt": ({"Wenna": 6, "Osric": 6}, NOON),
    "rollup.srt": ({"Wenna": 2, "Osric": 1}, "THE FERRY LEAVES AT NOON AND NOT BEFORE."),
    "scenes_as_lists.json": ({"Wenna": 3, "Osric": 2}, "Is this the ferry?"),
    "sdh_brackets.srt": ({"Wenna": 2, "Osric": 2}, NOON),
    "spanish_stop_dash.txt": ({"Bruna": 8, "Tomé": 8}, "La barca sale a mediodía."),
    "st_chat.jsonl": ({"Wenna": 2, "Osric": 1}, NOON),
    "telegram.json": ({"Wenna": 2, "Osric": 1}, NOON),
    "title_cast_heading_ru.txt": ({"Вера": 9, "Лука": 8, "Рыбак": 2}, "Паром уходит в полдень."),
    "title_story_by.txt": ({"Wenna": 3, "Osric": 3}, NOON),
    "weclone.csv": ({"阿渡": 3, "老柳": 3}, "船中午开0"),
    # Without Wenna's attachments, Osric's two messages around each are one turn.
    "whatsapp_android.txt": ({"Wenna": 5, "Osric": 5}, NOON),
    "whatsapp_ios.txt": ({"Wenna": 5, "Osric": 5}, NOON),
}


@pytest.fixture
def awkward(read):
    return lambda name: read((AWKWARD / name).read_bytes(), name)


def srt(*texts):
    return "".join(f"00:00:0{n},000 --> 00:00:0{n},900\n{t}\n\n" for n, t in enumerate(texts))


def ass(*events):
    lines = (f"Dialogue: 0:00:0{n}.00,0:00:0{n}.90,{rest}\n" for n, rest in events)
    return "[Events]\nFormat: Start, End, Style, Name, Text\n" + "".join(lines)


@pytest.mark.parametrize("name", READINGS)
def test_each_speech_goes_to_its_speaker(awkward, name):
    result = awkward(name)
    assert (result.speech_counts, result.speeches[0][1]) == READINGS[name]


@pytest.mark.parametrize(
    ("name", "work"),
    [
        ("contents_splits_work.epub", "Ferry Tales"),
        ("title_story_by.txt", "title_story_by"),
        ("title_cast_heading_ru.txt", "title_cast_heading_ru"),
    ],
)
def test_a_section_a_credit_or_a_cast_list_is_no_work(awkward, name, work):
    assert {line.work for line in awkward(name).lines} == {work}


def test_markdown_leaves_no_marks_in_a_speech(awkward):
    speeches = awkward("quoted_heading.md").speeches
    assert speeches[2] == ("Osric", "Then he swims the last 3 yards. Off you go.")
    assert speeches[-1] == ("Wenna", "Nobody swims today.")


def test_a_split_quotation_keeps_its_sentences(awkward):
    result = awkward("split_quotations.txt")
    assert result.speeches == [
        ("Wenna", "I have seen that boat before. Now, who is rowing it?"),
        ("Lord St. Aubyn", "You are very sure. Your eyes are better than mine."),
        ("Wenna Tarn", "They have to be, or I should be on the rocks."),
        ("Osric", "A letter has come. It is for you."),
        ("Wenna", "Then read it."),
    ]
    assert len({line.scene for line in result.lines}) == 2


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("ass_bilingual.ass", "'EN' was left out"),
        ("ass_signs.ass", "signs, songs and drawings left out: 2"),
        ("ass_style_speakers.ass", "styles were taken for speakers"),
    ],
)
def test_a_reader_says_what_it_guessed_or_left_out(awkward, name, note):
    assert note in awkward(name).file.notes[0]


def test_a_speaker_with_only_directions_is_named_in_a_note(read):
    result = read("who,text\nOdile,Up.\nDog,(barks)\nTarn,No.\nDog,(growls)", "a.csv")
    assert result.speech_counts == {"Odile": 1, "Tarn": 1}
    assert result.file.notes == ("rows all in brackets, read as narration: 'Dog' 2",)


def test_two_languages_in_one_subtitle_are_not_one_speech(read):
    text = ass((1, "Default,Odile,上去。\\NUp."), (2, "Default,Tarn,不行。\\NNo."))
    assert read(text, "a.ass").speeches == [("Odile", "上去。"), ("Tarn", "不行。")]


def test_a_line_that_is_said_twice_is_no_roll_up(read):
    assert read(srt("ODILE: Up.", "TARN: No.", "No.", "No."), "a.srt").speeches[1] == (
        "Tarn",
        "No. No. No.",
    )


def test_a_name_in_brackets_may_stand_above_its_words(read):
    text = srt("[Odile]\nUp.", "[Tarn] No.", "[Odile] Yes.", "[Thunder]")
    assert read(text, "a.srt").speeches == [("Odile", "Up."), ("Tarn", "No."), ("Odile", "Yes.")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.srt", srt("[SIGHS] Up.", "[LAUGHING] No.", "[SIGHS] Yes.", "[LAUGHING] So.")),
        ("a.ass", ass((1, "Default,,Up."), (2, "Italics,,No."), (3, "Main Top,,Yes."))),
    ],
    ids=["sounds", "styles"],
)
def test_a_sound_or_a_style_of_lettering_is_no_speaker(read, name, text):
    with pytest.raises(BadInput, match="no dialogue found"):
        read(text, name)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "".join(f"March {n % 3 + 1}: Rain again.\n" for n in range(9)), "dates or times"),
        ("a.txt", "Title: The Roof\nAuthor: Odile\nDate: May\nTags: farce\n\n" * 3, "of fields"),
        ("a.txt", "Odile: Up. Tarn: No. Sweep: Mind out.\n" * 4, "'Odile' would say everything"),
        ("a.csv", "role,name,text\n" + "cast,Odile,Up.\ncast,Tarn,No.\n" * 2, "speaker: name"),
        ("a.txt", "Odile: Today at 9:01\nUp.\nTarn: Today at 9:02\nNo.\n" * 2, "the times"),
    ],
    ids=["dates", "fields", "one for all", "wrong column", "pasted chat"],
)
def test_a_cast_that_cannot_be_right_is_refused_with_its_cause(read, name, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text, name)


def test_a_monologue_is_read_and_a_stated_format_is_believed(read):
    assert read("FRIDAY: I row.\n\nFRIDAY: Mind this: I row alone.").speech_counts == {"Friday": 2}
    days = "Monday: You are late.\nTuesday: I follow you.\n" * 2
    assert read(days, format="play").speech_counts == {"Monday": 2, "Tuesday": 2}


@pytest.mark.parametrize(
    "line",
    ['print("The ferry leaves at noon.")', '"7" "x" "Not so."', 'label = "Who goes there?"'],
)
def test_no_teacher_is_advised_for_text_that_is_not_prose(read, line):
    with pytest.raises(BadInput, match="no dialogue found") as raised:
        read(f"{line}\n\n" * 12)
    assert "teacher" not in str(raised.value)
