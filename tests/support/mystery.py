"""A job on a short mystery, in which a baker keeps a secret until the third chapter."""

import json
import shutil
from pathlib import Path

import polars as pl

from tests.support.generation import ScriptedJob

FOLDER = Path(__file__).parent.parent / "fixtures" / "mystery"
LADDER = {"text": "A ladder leads from the loft to the belfry.", "known_by": ["Odile"]}
SECRET = {
    "text": "The bell lies in the millpond, and Odile sank it.",
    "known_by": ["Odile"],
    "secret_until": 3,
}
SOURCES = [
    {"path": "market.txt", "work": "Saltmere", "chapter": 1},
    {"path": "weir.txt", "work": "Saltmere", "chapter": 2},
    {"path": "pond.txt", "work": "Saltmere", "chapter": 3},
    {"path": "world_bible.md", "work": "Saltmere"},
    {"path": "odile.json", "work": "Saltmere"},
]
SECRET_DRAFT = {
    "questions": ["Where has the bell gone?", "Who emptied the tower?", "Did the peacocks see?"],
    "guesses": ["You sank the bell in the millpond, didn't you?", "Is it under the water?"],
    "wrong_guesses": ["Did the sexton pawn it?"],
    "giveaways": ["my doing", "the church bell"],
}


def drafts(request):
    """Draft questions on a fact, and tell the fact, as a good teacher would."""
    fields = (request.schema or {}).get("properties", {})
    if "giveaways" in fields:
        return json.dumps(SECRET_DRAFT)
    if list(fields) == ["questions"]:
        return json.dumps(
            {"questions": ["Can I get up high?", "Is there a back way into the belfry?"]}
        )
    _, is_telling, known = request.messages[-1]["content"].partition("\nYou know:\n- ")
    if is_telling and "." not in request.slot:
        return known.partition("\n")[0]
    return None


class MysteryJob(ScriptedJob):
    """`keys` are those of the job file, which each call may add to."""

    def __init__(self, folder, respond=lambda request: None, **keys):
        shutil.copytree(FOLDER, folder, dirs_exist_ok=True)
        super().__init__(folder, lambda request: drafts(request) or respond(request))
        self.keys = {
            "sources": SOURCES,
            "cast": {"min_speeches": 3, "characters": {"Odile": {"as_of": 2}}},
            "facts": [LADDER, SECRET],
            "recipes": {"lore": {"samples": 3}, "secrets": {"samples": 4}},
        } | keys

    def load(self, **keys):
        return super().load(**self.keys | keys)

    def prompts_for(self, id_part):
        """Return all that was ever sent for the characters whose ids match, as one text."""
        calls = self.table("calls").filter(pl.col("character_id").str.contains(id_part))
        assert len(calls)
        return "\n".join(turn["content"] for turns in calls["messages"] for turn in turns)

    def replies(self):
        """Return the characters' turns in all samples, as one text."""
        turns = [turn for turns in self.table("samples")["messages"] for turn in turns]
        return "\n".join(turn["content"] for turn in turns if turn["role"] == "assistant")
