import pytest

# Whose turn it is would give the next quotation to Odile.
OPENING = (
    "“Up,” said Mrs. Quill.\n\n“Down,” said Mr. Pike.\n\nCHAPTER II.\n\n"
    "“It rains,” said Odile, and she shivered.\n\n“It does,” said Mr. Tarn.\n\n"
    "“It pours,” said Odile.\n\n“So I see,” said Mr. Tarn.\n\n"
)


@pytest.fixture
def speeches(read):
    return lambda text: read(OPENING + text).speeches[6:]


@pytest.mark.parametrize(
    "text",
    [
        "Mrs. Quill wrung out her shawl. “Tea?” she said.",
        "Mrs. Quill looked at Odile, who had left the door open. “Tea?” she said.",
        "At last Mrs. Quill found the kettle, and she called:\n\n“Tea?”",
    ],
)
def test_a_pronoun_stands_for_the_one_with_whom_the_narration_opens(speeches, text):
    assert speeches(text) == [("Mrs. Quill", "Tea?")]


def test_a_pronoun_does_not_stand_for_one_whom_it_does_not_fit(speeches):
    assert speeches("Mr. Pike wrung out his cap. “Tea?” she said.") == [("Odile", "Tea?")]


@pytest.mark.parametrize(
    "text",
    [
        "“Tea?” the neighbours called across the yard.",
        "“Tea?” said Odile’s aunt.",
        "Odile went to the gate, and the porter said, “Tea?”",
        "Odile leaned out, and she heard one of them say, “Tea?”",
        "Odile leaned out, and she heard somebody calling, “Tea?”",
        "Then came a thin, cracked voice from the cellar: “Tea?”",
        "There was a shout of “Tea!” from Bruges.",
        "Mrs. Vane wrung out her shawl. “Tea?” she said.",
    ],
)
def test_the_words_of_someone_with_no_known_name_have_no_speaker(speeches, text):
    assert speeches(text) == []


def test_a_paragraph_s_speaker_does_not_get_the_answer_of_someone_unnamed(speeches):
    text = "“I am wet,” said Odile; and when she had sat down, her aunt dried her, and said, “Tea?”"
    assert speeches(text) == [("Odile", "I am wet.")]


@pytest.mark.parametrize(
    "text",
    [
        "There was a shout of “Tea?” from Mr. Pike.",
        "Odile leaned out, and she heard Mr. Pike say, “Tea?”",
        "Then came Mr. Pike’s voice: “Tea?”",
        "“Tea?” said Mr. Pike’s voice.",
    ],
)
def test_words_that_are_only_heard_go_to_the_one_from_whom_they_come(speeches, text):
    assert speeches(text) == [("Mr. Pike", "Tea?")]


def test_a_voice_that_says_how_someone_speaks_is_nobody_new(speeches):
    assert speeches("Odile turned, and then in a low voice: “Tea?”") == [("Odile", "Tea?")]


def test_a_tag_may_go_on_to_introduce_the_answer(speeches):
    assert speeches("“Tea?” said Mr. Pike; and Odile called out, “Yes!”") == [
        ("Mr. Pike", "Tea?"),
        ("Odile", "Yes!"),
    ]


@pytest.mark.parametrize(
    "clause", ["doubted every single thing that Odile said;", "had not caught what Odile said,"]
)
def test_a_name_in_a_relative_clause_is_no_tag(speeches, clause):
    text = f"“Perhaps,” said Mrs. Quill, who as a rule {clause} “but I am dry.”"
    assert speeches(text) == [("Mrs. Quill", "Perhaps, but I am dry.")]


def test_an_aside_in_brackets_takes_none_of_the_speech_around_it(speeches):
    assert speeches("Mr. Pike rose. “You know me—” (“I do not,” said Odile) “—and my cart.”") == [
        ("Mr. Pike", "You know me—"),
        ("Odile", "I do not."),
        ("Mr. Pike", "—and my cart."),
    ]
    assert speeches("Then came a voice, (“The carter,” thought Odile,) “Open up!”") == [
        ("Odile", "The carter.")
    ]
