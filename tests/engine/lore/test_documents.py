"""However a world bible is saved, it says the same of who knows what."""

import io

import docx
import pytest

from rolecast.engine.sources.read import read_sources
from rolecast.schemas import BadInput
from rolecast.schemas.sources import Source

TABLE = [("Fact", "Known by"), ("A ladder leads to the belfry", "Odile")]
MARKDOWN_TABLE = "Fact | Known by\n---|---\nA ladder leads to the belfry | Odile\n\n"


def word_file():
    document = docx.Document()
    table = document.add_table(0, 2)
    for row in TABLE:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.add_heading("Secret", 1)
    document.add_heading("Odile", 2)
    document.add_paragraph("She sank it.")
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def web_page():
    rows = "".join(f"<tr><td>{fact}</td><td>{name}</td></tr>" for fact, name in TABLE)
    return f"<html><table>{rows}</table><h2>Secret</h2><h3>Odile</h3><p>She sank it.".encode()


def read_entries(path, content):
    path.write_bytes(content)
    return read_sources([Source(path=str(path), format="lore")], path.parent).lore


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.docx", word_file),
        ("a.html", web_page),
        ("a.md", f"{MARKDOWN_TABLE}Secret\n===\n\nOdile\n---\nShe sank it.".encode),
        ("a.txt", f"{MARKDOWN_TABLE}SECRET\n\nOdile\n\nShe sank it.".encode),
    ],
    ids=["word", "web page", "underlined", "capitals"],
)
def test_a_known_by_table_and_a_secrets_subsections_keep_their_meaning(tmp_path, name, content):
    entries = read_entries(tmp_path / name, content())
    assert [(entry.text, entry.known_by, entry.is_secret) for entry in entries] == [
        ("A ladder leads to the belfry", ("Odile",), False),
        ("Odile: She sank it.", None, True),
    ]


def test_lore_in_csv_is_refused_and_not_told_to_everyone(tmp_path):
    with pytest.raises(BadInput, match="table in Markdown"):
        read_entries(tmp_path / "a.csv", "\n".join(map(",".join, TABLE)).encode())
