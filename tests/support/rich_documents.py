"""One dialogue as saved web pages in several layouts, and as the smallest Word file."""

import io
import zipfile

SPEECHES = [
    ("Wenna", "The ferry leaves at noon."),
    ("Osric", "I paid for the early boat."),
    ("Wenna", "Then sit and wait."),
    ("Osric", "I would rather swim."),
] * 2
WIKI_PAGE = """<!-- saved from url=(0020)https://example.com/ -->
<!DOCTYPE html><html><head><title>Pier | Wiki</title><script>a = "Bot: no";</script></head><body>
<div class="menu"><p>Help: Contents</p><p>Help: About</p></div><h1>Ferry Tales</h1>
<div id="mw-content-text"><div class="toc"><p>Part: one</p></div>{}
<table class="navbox"><tr><td>Seasons</td><td>One, Two</td></tr></table></div>
<footer>Licence: free</footer></body></html>"""
PAGE_LAYOUTS = {
    "paragraphs": ("{}", "<p><b>{}</b>: {}<sup>[1]</sup></p>"),
    "breaks": ("<p>{}</p>", "<font color=red>{}: {}<br>\n"),
    "definitions": ("<dl>{}</dl>", "<dd><b>{}:</b> {}</dd>"),
    "rows": ("<table>{}</table>", "<tr><th>{}</th><td>{}</td></tr>"),
    "table": ("<table><tr><th>No.<th>Speaker<th>Line{}</table>", "<tr><td>1<td>{}<td>{}"),
    "preformatted": ("<pre>{}</pre>", "{}: {}\n"),
}


def page(layout, speeches=SPEECHES):
    outer, inner = PAGE_LAYOUTS[layout]
    return WIKI_PAGE.format(outer.format("".join(inner.format(*speech) for speech in speeches)))


def bare_word_file(speeches=SPEECHES):
    """A Word file of three entries, which is much quicker to make and read than a whole one."""
    base = "http://schemas.openxmlformats.org"
    kind = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
    body = "".join(
        f'<w:p><w:pPr><w:ind w:left="100"/></w:pPr><w:r><w:t>{name}: {text}</w:t></w:r></w:p>'
        for name, text in speeches
    )
    entries = {
        "[Content_Types].xml": f'<Types xmlns="{base}/package/2006/content-types">'
        f'<Override PartName="/word/document.xml" ContentType="{kind}"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{base}/package/2006/relationships">'
        f'<Relationship Id="r1" Type="{base}/officeDocument/2006/relationships/officeDocument" '
        'Target="word/document.xml"/></Relationships>',
        "word/document.xml": f'<w:document xmlns:w="{base}/wordprocessingml/2006/main">'
        f"<w:body>{body}</w:body></w:document>",
    }
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in entries.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return file.getvalue()
