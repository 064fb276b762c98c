import io
import re
import zipfile

import pytest

NOVEL = """CHAPTER I.

Odile set down her hammer. She had been on the roof since dawn.

“Somebody,” said Odile, “has moved
the ladder.”

“It was in my beans,” Mr. Tarn replied.

“I can’t fly.”

“Then wait.”

“For how long?” she asked.

The so-called “ladder” lay in the wet grass all that afternoon.

“Supper!” I shouted.

CHAPTER II.

“Is anyone at home?”
"""
SPEECHES = [
    ("Odile", "Somebody, has moved the ladder."),
    ("Mr. Tarn", "It was in my beans."),
    ("Odile", "I can’t fly."),
    ("Mr. Tarn", "Then wait."),
    ("Odile", "For how long?"),
    ("Narrator", "Supper!"),
]


@pytest.mark.parametrize("marks", ["“”", '""', "‘’", "''"])
def test_quotations_are_attributed_by_tag_turn_and_pronoun(read, marks):
    result = read(NOVEL.translate(str.maketrans("“”", marks)))
    assert result.file.format == "novel"
    assert result.speeches == SPEECHES
    assert (result.lines[-1].speaker, result.lines[-1].scene) == (None, "CHAPTER II.")
    assert result.file.notes[0].startswith("1 of 8 quotations have no sure speaker; with `cast.")


def epub():
    body = "".join(f"<p>{paragraph}</p>" for paragraph in NOVEL.split("\n\n"))
    first, second = re.split("(?=<p>The so-called)", body)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as book:
        book.writestr("META-INF/container.xml", '<c><rootfile full-path="b/book.opf"/></c>')
        book.writestr(
            "b/book.opf",
            '<package><title>The Ladder</title><item id="a" href="a.html"/>'
            '<item id="z" href="z%20z.html"/><itemref idref="z"/><itemref idref="a"/></package>',
        )
        book.writestr("b/a.html", second)
        book.writestr("b/z z.html", f"<head><title>“No,” said Head.</title></head>{first}")
    return file.getvalue()


def test_an_epub_is_read_in_the_order_of_its_spine(read):
    result = read(epub(), "a.epub")
    assert result.speeches == SPEECHES
    assert result.lines[0].work == "The Ladder"


def test_a_short_action_stands_for_a_tag(read):
    assert read(NOVEL + "\nOdile frowned. “Only me.”").speeches[-1] == ("Odile", "Only me.")


OPENING = "“Up,” said Odile.\n\n“No,” said Mr. Tarn.\n\n“Hm,” said Mrs. Quill.\n\nCHAPTER II.\n\n"


@pytest.mark.parametrize(
    ("paragraphs", "speakers"),
    [
        (
            ["“It rains,” said Odile.", "“Come down, Odile.”", "“I will not, Mr. Tarn.”", "“Do.”"],
            ["Odile", "Mr. Tarn", "Odile", "Mr. Tarn"],
        ),
        (
            ["Mr. Tarn met Mrs. Quill.", "“Rain?” he asked.", "“Hail,” she said.", "“Never!”"],
            ["Mr. Tarn", "Mrs. Quill", "Mr. Tarn"],
        ),
        (
            [
                "“Rain?” asked Odile.",
                "“Hail,” said Mr. Tarn.",
                "Odile was silent.",
                "“Or snow.”",
            ],
            ["Odile", "Mr. Tarn", "Mr. Tarn"],
        ),
        (
            ["“Rain?” asked Odile.", "“Hail,” said Mr. Tarn.", "“Snow!” cried a passing boy."],
            ["Odile", "Mr. Tarn"],
        ),
        (
            ["Mrs. Quill sat down.", "“Tea?” I asked.", "“Please.”", "I poured it. “Milk?”"],
            ["Narrator", "Mrs. Quill", "Narrator"],
        ),
    ],
    ids=["addressed", "pronouns", "silence", "stranger", "first person"],
)
def test_an_untagged_turn_goes_to_the_one_whom_the_clues_agree_on(read, paragraphs, speakers):
    speeches = read(OPENING + "\n\n".join(paragraphs)).speeches
    assert [speaker for speaker, _ in speeches[3:]] == speakers


def test_a_markdown_file_is_named_by_its_front_matter(read):
    result = read(f"---\ntitle: The Ladder\ntags:\n  - farce\n---\n\n{NOVEL}", "a.md")
    assert (result.lines[0].work, result.lines[0].file_line, result.speeches) == (
        "The Ladder",
        9,
        SPEECHES,
    )


def test_a_novel_in_which_the_rules_name_nobody_is_still_read(read):
    result = read("“Is it raining?” she asked.\n\n“It is,” he said.\n\n" * 6)
    assert (result.file.format, len(result.narration)) == ("novel", 12)


def test_a_chinese_tag_names_its_subject_and_not_who_is_spoken_to(read):
    result = read(
        "第一回 渡河\n\n船夫道：「上船罷。」阿青笑道：「水太\n急了。」那船夫放下竹篙，"
        "對阿青道：「不怕。」他又道：「坐穩。」\n\n「走罷。」阿青說。"
    )
    assert result.speeches == [
        ("船夫", "上船罷。"),
        ("阿青", "水太急了。"),
        ("船夫", "不怕。"),
        ("阿青", "走罷。"),
    ]
