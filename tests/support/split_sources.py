"""One long made-up conversation as every kind of source. No two speeches share a run of words."""

import csv
import json
from itertools import groupby
from random import Random

import polars as pl

from rolecast.engine.text.words import join_padded, words

_ENGLISH = """the a your my this that with and but is was will never always harbour lamp rope tide
boat winter letter bread window captain garden money river morning storm table horse coat cold old
quiet heavy bright late small kind keep bring sell find mend watch carry open leave want"""
_CHINESE = (
    "灯船绳潮冬信窗园钱河早风桌马衣冷旧静重亮迟小留带卖找修看开走要我你他的了在有不这那说来去"
)
SPEECHES_PER_SCENE = 30


def speeches(names=("Edda", "Piet"), count=90, seed=0, chinese=False):
    """Rows of scene, speaker and text. The speakers take turns."""
    rng = Random(seed)

    def text():
        if chinese:
            return "".join(rng.choices(_CHINESE, k=24)) + "。"
        return " ".join(rng.choices(_ENGLISH.split(), k=16)).capitalize() + "."

    return [
        (seed * 100 + number // SPEECHES_PER_SCENE + 1, names[number % len(names)], text())
        for number in range(count)
    ]


def write_table(folder, rows):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lamp.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("scene", "speaker", "text"), *rows])
    return "lamp.csv"


def _scenes(rows, heading, speech):
    return "".join(
        heading.format(scene) + "".join(speech(name, text) for _, name, text in lines)
        for scene, lines in groupby(rows, key=lambda row: row[0])
    )


def _card(rows):
    labels = {"Edda": "{{char}}", "Piet": "{{user}}"}
    examples = _scenes(rows, "<START>\n", lambda name, text: f"{labels[name]}: {text}\n")
    card = {"name": "Edda", "description": "You keep the lighthouse.", "mes_example": examples}
    return json.dumps(card | {"first_mes": rows[20][2]})


def _subtitles(rows):
    def time(seconds):
        return f"00:{seconds // 60:02}:{seconds % 60:02},000"

    return "".join(
        f"{number}\n{time(2 * number)} --> {time(2 * number + 1)}\n{name.upper()}: {text}\n\n"
        for number, (_, name, text) in enumerate(rows, 1)
    )


def _rolebench(rows):
    return "\n".join(
        json.dumps({"act_id": scene, "diag_id": (number + 1) // 2, "role": name, "content": text})
        for number, (scene, name, text) in enumerate(rows)
    )


_ROWS = speeches()
KINDS = {
    "play": ("lamp.txt", _scenes(_ROWS, "SCENE {}\n\n", lambda n, t: f"{n.upper()}. {t}\n\n")),
    "screenplay": (
        "lamp.fountain",
        _scenes(_ROWS, "INT. ROOM {} - DAY\n\n", lambda n, t: f"{n.upper()}\n{t}\n\n"),
    ),
    "novel": (
        "lamp.txt",
        _scenes(_ROWS, "CHAPTER {}\n\nIt rained.\n\n", lambda n, t: f"“{t[:-1]},” said {n}.\n\n"),
    ),
    "table": ("lamp.csv", "speaker,text\n" + "".join(f"{n},{t}\n" for _, n, t in _ROWS)),
    "subtitles": ("lamp.srt", _subtitles(_ROWS)),
    "card": ("edda.json", _card(_ROWS)),
    "rolebench": ("profiles-eng-Edda.jsonl", _rolebench(_ROWS)),
    "chinese": (
        "deng.txt",
        _scenes(
            speeches(("老葛", "小满"), chinese=True), "第{}场\n\n", lambda n, t: f"{n}：{t}\n\n"
        ),
    ),
}
"""By kind: a file's name and its content."""


def texts_of(lines, **columns):
    return lines.filter(**columns)["text"].to_list()


def shown(texts, *haystacks):
    """Those of the texts that have eight words in a row in any of the haystacks."""
    everything = join_padded(words("\n".join(haystacks)))
    return [text for text in texts if any(run in everything for run in _runs(words(text)))]


def prompts(requests):
    return [turn["content"] for request in requests for turn in request.messages]


def turns_of(samples):
    return samples.select(pl.col("messages").explode().struct["content"])["content"].to_list()


def _runs(text_words):
    return [join_padded(text_words[start : start + 8]) for start in range(len(text_words) - 7)]
