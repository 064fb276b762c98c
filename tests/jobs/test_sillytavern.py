"""Real SillyTavern imports an exported card, and chats with `serve`.

To run it, `npm install sillytavern`, and set ROLECAST_SLOW=1 and ROLECAST_SILLYTAVERN to the folder
node_modules/sillytavern.
"""

import json
import os
import shutil

import pytest

from rolecast.jobs import export
from tests.support.real_servers import MODEL
from tests.support.recipes import ScriptedRecipe
from tests.support.sillytavern import PROGRAMS, chat_in_sillytavern

PACKAGE = os.environ.get("ROLECAST_SILLYTAVERN")
pytestmark = [
    pytest.mark.browser,
    pytest.mark.real_model,
    pytest.mark.skipif(
        not (os.environ.get("ROLECAST_SLOW") and PACKAGE and all(map(shutil.which, PROGRAMS))),
        reason=f"set ROLECAST_SLOW=1 and ROLECAST_SILLYTAVERN, with {', '.join(PROGRAMS)} at hand",
    ),
]

LORE = "The great lamp burns rapeseed oil."
CARD = {
    "spec": "chara_card_v2",
    "spec_version": "2.0",
    "data": {
        "name": "Edda",
        "description": "Edda keeps a lighthouse, and has little patience with visitors.",
        "first_mes": "Shut that door, {{user}}, before the wind gets in!",
        "character_book": {"entries": [{"keys": ["lamp"], "content": LORE, "enabled": True}]},
    },
}


def streamed_chunks(stream):
    events = [json.loads(line[5:]) for line in stream.splitlines() if line.startswith("data: {")]
    return [event["choices"][0]["delta"].get("content", "") for event in events]


def test_sillytavern_imports_the_card_and_holds_a_streamed_chat(tmp_path, monkeypatch):
    from huggingface_hub import hf_hub_download

    for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        hf_hub_download(MODEL, name)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (tmp_path / "edda.json").write_text(json.dumps(CARD))
    job = {"sources": ["edda.json"], "splits": {"test": 0}, "students": {"small": {"model": MODEL}}}
    ScriptedRecipe(tmp_path).run("chats", job, samples=2, turns=1)
    export(tmp_path / "job.yaml", "cards", tmp_path / "cards")
    [card] = (tmp_path / "cards").glob("*.png")

    turns = ["Who are you?", "What does the lamp burn?"]
    seen = chat_in_sillytavern(os.path.abspath(PACKAGE), tmp_path / "job.yaml", card, *turns)
    (tmp_path / "seen.json").write_text(json.dumps(seen, indent=1))
    assert seen["model"] == "Edda"
    assert seen["chat"][0] == "Shut that door, User, before the wind gets in!"
    assert seen["chat"][1::2] == turns
    assert [LORE in str(request["messages"]) for request in seen["requests"]] == [False, True]
    for reply, stream in zip(seen["chat"][2::2], seen["streams"], strict=True):
        chunks = streamed_chunks(stream)
        assert reply and "".join(chunks).split() == reply.split()
        assert len(chunks) > 2
