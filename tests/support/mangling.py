"""Sample sources of every format, and seeded ways to damage them, for tests and the fuzzer."""

import io
import json
import random
import zipfile
from typing import get_args

from rolecast.engine.cast.aliases import likely_aliases
from rolecast.engine.cast.excerpts import build_excerpts
from rolecast.engine.cast.roster import list_speakers
from rolecast.engine.ready_made.chat_rows import read_chat, read_task
from rolecast.engine.ready_made.row_files import numbered_rows
from rolecast.engine.sources.read import read_sources
from rolecast.engine.store.tables import to_arrow
from rolecast.schemas.errors import BadInput
from rolecast.schemas.sources import CastSpec, Format, Source
from tests.engine.sources import test_cards, test_screenplays, test_subtitles
from tests.engine.sources.novels import test_novel
from tests.engine.sources.plays import test_play
from tests.engine.sources.tables import test_table
from tests.support.chat_exports import CHAT, EXPORTS
from tests.support.game_scripts import GAMES
from tests.support.rich_documents import bare_word_file, page

SAMPLES = {
    "a.txt": "THE ROOF\n\nCAST\nOdile, a slater\n\nACT I\n\nOdi.\nUp [so].\n\n"
    "Tarn.\nNo.\n\nOdi.\nYes.",
    "b.txt": "CHAPTER I\n\n“Up,” said Odile.\n\n“No,\n\n“never,” he added.\n\n“Yes,” said Tarn.",
    "c.txt": "船夫道：「上船。」阿青笑道：「好。」\n\n「走。」船夫說。",
    "a.md": "# Odile Marsh\n\nOdile Marsh (1801-1870) was a slater. She roofed the town hall.",
    "a.csv": 'play,scene,who,text\nRoof,1,Odile,"Up,\nup."\nRoof,2,Tarn,No.',
    "a.jsonl": '{"who": "Odile", "text": "Up.", "m": {"a": [1]}}\n{"who": "Tarn", "text": null}',
    "a.json": '{"name": "Odile", "first_mes": "{{roll:6}}", '
    '"mes_example": "{{char}}: {{pick:a,b}}"}',
    "a.fountain": "Title: Roof\n\nINT. HALL\n\nODILE (V.O.)\nUp. [[x]]\n\n"
    "/* y */\n@Tarn\n(low)\nNo.",
    "a.fdx": '<a><Content><Paragraph Type="Character"><Text>O</Text></Paragraph></Content></a>',
    "a.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Odile>Up.\n\n"
    "00:02.000 --> 00:03.000\n- TARN: No.",
    "a.ass": "Format: Start, End, Name, Text\nDialogue: 0:00:01.00,0:00:02.00,Odile,{\\i1}Up.",
    "d.txt": "TWO PLAYS\n\n"
    + "".join(
        f"{title}\n\n\nCHARACTERS\n\nOdile\n\nACT I\n\n{test_play.play_text(layout)}CURTAIN\n\n\n"
        for title, layout in [("ROOF", "{}. {}"), ("WELL", "{} [_low_]. {}")]
    ),
    "e.txt": "第一幕\n\n船夫：（抬头）下雨了。\n阿青——不怕。\n船夫：上船。\n阿青：好。",
    "f.txt": test_novel.NOVEL,
    "g.txt": test_screenplays.INDENTED,
    "a.srt": test_subtitles.SUBTITLES["a.srt"],
    "b.fdx": test_screenplays.FDX,
    "a.pdf": test_screenplays.pdf(test_screenplays.INDENTED),
    "a.epub": test_novel.epub(),
    **test_table.FILES,
    **test_cards.CARDS,
    **GAMES,
    **{name: write(CHAT) for name, write in EXPORTS.items() if "whatsapp" not in name},
    **{name: EXPORTS[name](CHAT) for name in ["whatsapp_us.txt", "whatsapp_ios.txt"]},
    "breaks.html": page("breaks"),
    "rows.html": page("rows"),
    "a.docx": bare_word_file(),
    "spans.html": "<html><table><tr><th rowspan=2>Odile<td>Up.<tr><td>Now.<tr><td><td>She goes."
    "<tr><th>Tarn<td>No.<tr><th>Odile<td>Yes.<tr><th>Tarn<td>The 4<sup>th</sup>.</table>",
    "irc.txt": "[10:01] <@odile> Up.\n[10:01] *** tarn has joined\n[10:02] <tarn> No.",
    "timed.txt": "[10:01:05] Odile: Ring 0171 / 1234567.\n[10:01:09] Tarn: password: tern22",
    "slack.txt": "Odile  10:01 AM\nUp.\nTarn  10:02 AM\nNo.",
    "copied.txt": "[2/4, 10:01 AM] Odile: Up.\n[2/4, 10:02 AM] Tarn: No.",
    "world_bible.md": "# Roof\n\n- It leaks (known only to Odile).\n\n| Fact | Known by |\n"
    "|---|---|\n| It is tin. | Tarn |\n\n## SECRET\n\nOdile took the lead.",
    "lorebook.json": '{"entries": {"0": {"key": ["roof"], "content": "It leaks."}}}',
    "ready.json": '[{"system": "You are Odile.", "messages": [{"role": "user", "content": "Up?"}, '
    '{"role": "assistant", "content": [{"text": "{{char}} is."}], "weight": 0}], "loss_mask": [1]},'
    '{"instruction": "Up?", "output": "No.", "history": [["So?", "So."]]}]',
    "ready.csv": 'instruction,output\nUp?,"No,\nnever."',
}
INSERTIONS = [
    *"\n\r\t\0 .:,;|_*#@^=+-&/\\()[]{}<>\"'“”‘’「」（【：—。　0aA道²",
    *("\n\n", "        ", "ACT I\n", "\nODILE: ", "\nCAST\n", "A ", "Mr. ", " said ", "1. "),
    *("/*", "[[", "{{", "}}", "<v ", "<!", "<![", "&#", "\\ud800", "-->", "---\n", "a: b\n"),
    *("<<", ">>", "->", "<>", "\n* ", "\n- ", "\n===\n", '"""', "\u200e"),
    *("1/2/23, 4:56", "<div>", "@a"),
]  # fmt: skip
JSON_VALUES = [
    None,
    True,
    -1,
    1e999,
    "",
    " ",
    "\ud800",
    "{{roll:0}}",
    [],
    [[]],
    [None],
    {},
    {"name": 1},
]
ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-be", "cp1252", "gb18030", "big5"]


def mangle(name, seed, repeat_chars):
    """Return a damaged copy of a sample, and a format to force or None. `seed` fixes both.

    Now and then an edit repeats a piece of text until it is `repeat_chars` long.
    """
    rng = random.Random(f"{name} {seed}")
    content = SAMPLES[name]
    if isinstance(content, str):
        if name.endswith(".json") and rng.random() < 0.5:
            content = json.dumps(_replace_json_value(json.loads(content), rng))
        else:
            content = _edit_text(content, rng, repeat_chars)
        encoding = rng.choice(ENCODINGS) if rng.random() < 0.1 else "utf-8"
        content = content.encode(encoding, "replace")
        if rng.random() < 0.05:
            content = _corrupt_bytes(content, rng)
    elif content.startswith(b"PK") and rng.random() < 0.7:
        content = _edit_zip_entry(content, rng, repeat_chars)
    else:
        content = _corrupt_bytes(content, rng)
    format = rng.choice(get_args(Format)) if rng.random() < 0.1 else None
    return content, format


def read_and_check(path, content, format):
    """Read a file and check the result's invariants. Return False if the file is refused.

    One that is named `ready` is read as ready-made data.
    """
    path.write_bytes(content)
    try:
        if path.stem == "ready":
            return bool([(read_chat(row), read_task(row)) for _, row in numbered_rows(path)])
        parsed = read_sources([Source(path=str(path), format=format)], path.parent)
        roster = list_speakers(parsed, CastSpec())
    except BadInput:
        return False
    assert len({line.line_id for line in roster.lines}) == len(roster.lines)
    assert all(line.text and line.scene and line.work for line in roster.lines)
    assert all(speaker.name for speaker in roster.speakers)
    assert 0 <= parsed.files[0].speech_share <= 1
    to_attribute = build_excerpts(parsed.lines, parsed.quotations, 10)
    line_ids = [line_id for excerpt in to_attribute for line_id in excerpt.line_ids]
    assert line_ids == list(parsed.quotations)
    likely_aliases(roster)
    to_arrow("lines", roster.lines)
    to_arrow("characters", roster.speakers)
    return True


def _edit_text(text, rng, repeat_chars):
    for _ in range(rng.randint(1, 5)):
        position = rng.randrange(len(text) + 1)
        deleted = rng.choice([0, 0, 1, 9])
        earlier_text = text[position // 2 : position][-200:]
        inserted = rng.choice([rng.choice(INSERTIONS), earlier_text])
        if rng.random() < 0.03:
            # A long run is what makes a pattern backtrack.
            inserted = rng.choice([rng.choice(INSERTIONS), inserted[-rng.randint(1, 40) :]])
            inserted *= repeat_chars // (len(inserted) or 1)
        text = text[:position] + inserted + text[position + deleted :]
    return text


def _corrupt_bytes(content, rng):
    for _ in range(rng.randint(1, 4)):
        position = rng.randrange(len(content) + 1)
        size = rng.choice([1, 1, 1, 4])
        replacement = rng.choice([rng.randbytes(size), b"\xff" * size, bytes(size), b"9" * size])
        content = content[:position] + replacement + content[position + size :]
    if rng.random() < 0.05:
        return content[: rng.randrange(len(content))]
    return content


def _edit_zip_entry(content, rng, repeat_chars):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as original, zipfile.ZipFile(file, "w") as copy:
        edited_name = rng.choice(original.namelist())
        for name in original.namelist():
            text = original.read(name).decode()
            if name == edited_name:
                text = _edit_text(text, rng, repeat_chars)
            copy.writestr(name, text)
    return file.getvalue()


def _replace_json_value(value, rng):
    if not isinstance(value, list | dict) or not value or rng.random() < 0.15:
        return rng.choice(JSON_VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = _replace_json_value(value[key], rng)
    return value
