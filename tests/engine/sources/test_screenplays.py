import pytest

from rolecast.schemas.errors import BadInput

SAID = [("Odile", "Who moved the ladder? Anyone?"), ("McTarn", "I did."), ("Odile", "Why?")]
FOUNTAIN = """Title: The Ladder
Author: Nobody

EXT. ROOF - DAY #1#

Wind in the slates. [[Louder?]]

ODILE (V.O.)
Who moved the *ladder*?
(beat)
/* cut this */
Anyone?

@McTarn
I did.

ODILE ^
Why?

CUT TO:
"""
PARAGRAPHS = [
    ("Scene Heading", "Ext. Roof - Day"),
    ("Action", "Wind in the slates."),
    ("Character", "ODILE (V.O.)"),
    ("Dialogue", "Who moved </Text><Text>the ladder?"),
    ("Parenthetical", "(beat)"),
    ("Dialogue", "Anyone?"),
    ("Character", "MCTARN"),
    ("Dialogue", "I did."),
    ("Character", "ODILE"),
    ("Dialogue", "Why?"),
    ("Transition", "CUT TO:"),
]
FDX = "<FinalDraft><Content>{}</Content></FinalDraft>".format(
    "".join(
        f'<Paragraph Type="{kind}"><Text>{text}</Text></Paragraph>' for kind, text in PARAGRAPHS
    )
)
INDENTED = """\
 1   EXT. ROOF - DAY                                   1

     Wind in the slates.

                         ODILE (V.O.)
               Who moved the
               ladder?
                         (MORE)
                                                       2.
                         ODILE (CONT'D)
                    (beat)
               Anyone?

                         MCTARN
               I did.

                         ODILE
               Why?

                                             CUT TO:
"""


def pdf(text):
    """A page on which each line is placed by its position, as screenwriting programs do."""
    page = "".join(
        f"BT /F 12 Tf {72 + 7.2 * (len(line) - len(line.lstrip())):.1f} {720 - 12 * n} Td "
        f"<{line.strip().encode().hex()}> Tj ET\n"
        for n, line in enumerate(text.splitlines())
        if line
    )
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F "
        "<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>>>>>>>",
        f"<</Length {len(page)}>>\nstream\n{page}\nendstream",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010d} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{body}{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF".encode()


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("a.fountain", FOUNTAIN, "fountain"),
        ("a.txt", FOUNTAIN, "fountain"),
        ("a.fdx", FDX, "fdx"),
        ("b.txt", INDENTED, "screenplay"),
        ("a.pdf", pdf(INDENTED), "screenplay"),
    ],
    ids=["fountain", "fountain as text", "fdx", "indented", "pdf"],
)
def test_every_form_of_a_screenplay_agrees(read, name, content, format):
    result = read(content, name)
    assert result.file.format == format
    assert result.said == SAID
    assert result.narration == ["Wind in the slates."]
    assert {line.scene for line in result.lines} == {"EXT. ROOF - DAY"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", pdf(""), "no text layer"),
        ("a.pdf", pdf(INDENTED)[:300], "PDF is damaged"),
        ("a.fdx", FDX[:-9], "not well-formed"),
        ("a.fdx", '<!DOCTYPE x [<!ENTITY a "b">]>' + FDX, "entities"),
        ("a.fdx", "<a>" * 99 + "</a>" * 99, "limit is 64 levels"),
    ],
    ids=range(5),
)
def test_an_unreadable_screenplay_is_refused(read, name, content, message):
    with pytest.raises(BadInput, match=message):
        read(content, name)


SUBTITLES = {
    "a.vtt": "WEBVTT\n\nNOTE Odile: draft\n\n00:01.000 --> 00:02.000\n<v.loud Odile>Salt &amp; "
    "<i>slate</i>\n\n00:02.000 --> 00:03.000\n<v Odile>at 10:30.</v><v Tarn>[sighs] Yes, dear.",
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\nODILE: Salt & <i>slate</i>\n\n"
    "2\n00:00:02,000 --> 00:00:03,000\nat 10:30.\n- TARN (sighs): Yes, dear.\n- Who is that?",
    "a.ass": "[Events]\nFormat: Start, End, Actor, Text\n"
    "Dialogue: 0:00:03.00,0:00:04.00,Tarn,Yes, dear."
    "\nDialogue: 0:00:03.00,0:00:04.00,Tarn,{\\blur2}Yes, dear."
    "\nComment: 0:00:00.00,0:00:01.00,Tarn,No.\n"
    "Dialogue: 0:00:01.00,0:00:03.00,Odile,Salt & {\\i1}slate{\\i0}\\Nat 10:30.",
}


@pytest.mark.parametrize("name", SUBTITLES)
def test_captions_are_joined_into_speeches(read, name):
    said = [("Odile", "Salt & slate at 10:30."), ("Tarn", "Yes, dear.")]
    assert read(SUBTITLES[name], name).said == said


def test_speeches_side_by_side_are_read_by_column(read):
    both = """
            ODILE                    MCTARN
        Come down at             I will not.
        once.
    """
    said = [("Odile", "Come down at once."), ("McTarn", "I will not.")]
    assert read(INDENTED + both).said == [*SAID, *said]


def test_names_in_capitals_are_found_anywhere_in_a_caption(read):
    texts = [
        "ODILE: Up? TARN: No.\nRemember: it rains.",
        "(sighs) ODILE: So.",
        "TARN: So.",
        "ODILE: Hm.",
    ]
    text = "".join(f"00:00:0{n} --> 00:00:0{n + 1}\n{t}\n\n" for n, t in enumerate(texts))
    said = [("Odile", "Up?"), ("Tarn", "No. Remember: it rains."), ("Odile", "So.")]
    assert read(text, "a.srt").said[:3] == said


def test_a_caption_with_damaged_times_is_not_dropped_in_silence(read):
    with pytest.raises(BadInput, match=":6: write these times"):
        read(SUBTITLES["a.srt"].replace("02,000 -->", "02,000 ->"), "a.srt")


def test_a_rare_name_does_not_claim_the_captions_after_it(read):
    texts = ["ODILE: Hello?", "Who is there?", "Only me.", "Come in."]
    text = "".join(f"00:00:0{n},000 --> 00:00:0{n},900\n{t}\n\n" for n, t in enumerate(texts))
    assert read(text, "a.srt").said == [("Odile", "Hello?")]
