import io
import random

import docx
import pytest
from docx.oxml import parse_xml
from docx.shared import Inches

from rolecast.jobs import cast
from rolecast.schemas.errors import BadInput
from tests.support.rich_documents import PAGE_LAYOUTS, SPEECHES, bare_word_file, page


def word_file(layout, speeches=SPEECHES):
    document = docx.Document()
    if layout == "table":
        table = document.add_table(0, 2)
        for row in [("Character", "Dialogue"), *speeches]:
            for cell, text in zip(table.add_row().cells, row, strict=True):
                cell.text = text
    elif layout == "screenplay":
        cue = document.styles.add_style("Character", 1)
        cue.paragraph_format.left_indent = Inches(2)
        cue.font.all_caps = True
        document.add_paragraph("EXT. PIER - DAY")
        for name, text in speeches:
            document.add_paragraph("Gulls wheel over the grey water, and settle.")
            document.add_paragraph(name, cue)
            document.add_paragraph("(coldly)").paragraph_format.left_indent = Inches(1.5)
            document.add_paragraph(text).paragraph_format.left_indent = Inches(1)
    else:
        document.add_heading("Ferry Tales")
        for name, text in speeches:
            paragraph = document.add_paragraph()
            paragraph.add_run(f"{name}: ").bold = True
            paragraph.add_run(text)
    return saved(document)


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


@pytest.mark.parametrize("layout", PAGE_LAYOUTS)
def test_a_saved_page_gives_its_articles_speeches_and_nothing_around_them(read, layout):
    result = read(page(layout), "a.html")
    assert result.speeches == SPEECHES
    assert result.lines[0].work == ("a" if layout == "table" else "Ferry Tales")
    assert read(page(layout).encode("utf-16"), "a.txt").speeches == SPEECHES


@pytest.mark.parametrize("layout", ["play", "table", "screenplay"])
def test_a_word_file_is_read_in_its_own_layout(read, layout):
    assert read(word_file(layout), "a.docx").speeches == SPEECHES


def test_random_speeches_come_back_from_every_layout(read):
    rng = random.Random(0)
    words = ["tide", "café", "I", "you", "5 & 6", "“rope”", "wait,"]
    for layout in PAGE_LAYOUTS:
        speeches = [(name, f"I {' '.join(rng.choices(words, k=6))} go.") for name, _ in SPEECHES]
        assert read(page(layout, speeches), "a.htm").speeches == speeches
    assert read(word_file("play", speeches), "a.docx").speeches == speeches


def test_tracked_changes_are_accepted_and_a_paragraph_in_italics_is_a_direction(read):
    document = docx.Document(io.BytesIO(word_file("play")))
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    for change in [
        f"<w:del {namespace}><w:r><w:delText> Or not.</w:delText></w:r></w:del>",
        f'<w:ins {namespace}><w:r><w:t xml:space="preserve"> Truly.</w:t></w:r></w:ins>',
    ]:
        document.paragraphs[1]._p.append(parse_xml(change))
    document.paragraphs[2].insert_paragraph_before().add_run("She coils a rope.").italic = True
    result = read(saved(document), "a.docx")
    assert result.speeches[0] == ("Wenna", "The ferry leaves at noon. Truly.")
    assert result.narration == ["She coils a rope."]


def test_a_name_that_spans_rows_speaks_in_each(read):
    html = (
        "<html><table><tr><th>Wenna<td>On the 4<sup>th</sup>.<sup>[1]</sup>"
        "<tr><th rowspan=2>Osric<td>No.<tr><td>Never.<tr><td><td>You see him go."
        "<tr><th>Wenna<td>Fine.</table>"
    )
    assert [(line.speaker, line.text) for line in read(html, "a.html").lines] == [
        ("Wenna", "On the 4th."),
        ("Osric", "No."),
        ("Osric", "Never."),
        (None, "You see him go."),
        ("Wenna", "Fine."),
    ]
    document = docx.Document(io.BytesIO(word_file("table", [("Osric", "No."), ("", "Never.")])))
    [table] = document.tables
    table.cell(1, 0).merge(table.cell(2, 0))
    assert read(saved(document), "a.docx").speeches == [("Osric", "No. Never.")]


def test_a_transcripts_chapter_headings_give_its_chapters(read):
    document = docx.Document()
    for heading in ["Chapter 1", "Chapter Two: The Weir"]:
        document.add_heading(heading)
        for name, text in SPEECHES[:2]:
            document.add_paragraph(f"{name}: {text}")
    lines = read(saved(document), "a.docx").lines
    assert [line.chapter for line in lines if line.speaker] == [1, 1, 2, 2]


def test_a_folder_leaves_out_a_pages_assets_and_documents_without_dialogue(tmp_path):
    (tmp_path / "pier_files").mkdir()
    (tmp_path / "pier_files" / "logo.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (tmp_path / "pier.html").write_text(page("paragraphs"))
    (tmp_path / "index.html").write_text("<html><p>Welcome.</p>")
    result = cast(tmp_path)
    assert [speaker.speeches for speaker in result.speakers] == [4, 4]
    assert "index.html: no dialogue found" in str(result)


def test_a_damaged_or_oversized_document_is_refused(read, monkeypatch):
    with pytest.raises(BadInput, match="limit is 250 levels"):
        read("<html>" + "<div>" * 5000 + "Wenna: Up.", "a.html")
    with pytest.raises(BadInput, match="this page has no text"):
        read("<html><script>load()</script>", "a.html")
    with pytest.raises(BadInput, match="Word file is damaged"):
        read(bare_word_file().replace(b"_rels/.rels", b"_rels/.lost"), "a.docx")
    monkeypatch.setattr("rolecast.engine.sources.limits.MAX_MARKUP_BYTES", 100)
    for content, name in [(bare_word_file(), "a.docx"), (page("rows"), "a.html")]:
        with pytest.raises(BadInput, match="of markup, where the limit is"):
            read(content, name)
