"""Let the built-in players chat with a local model, and print the turns as JSON Lines to label.

python -m benchmarks.playtest.make_turns GROUP MODEL [OPTIONS]
"""

import argparse
import json
from itertools import cycle, islice

from rolecast.engine.characters.system_prompt import render_system_prompt
from rolecast.engine.judging.playtest.scripts import parse_scripts
from rolecast.engine.models.hf.loading import load_model, load_tokenizer
from rolecast.engine.models.local.engine import Engine
from rolecast.engine.templates import Prompts
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.records import Message
from rolecast.schemas.requests import Request

from .characters import read_characters

MAX_TOKENS = 60


def main() -> None:
    """Hold one chat for each player, all in one batch, with the group's characters in rotation."""
    parser = argparse.ArgumentParser(description="Make turns for the playtest benchmark.")
    parser.add_argument("group", help="a key of characters.yaml")
    parser.add_argument("model")
    parser.add_argument("--temperature", type=float, default=0)
    parser.add_argument("--turns", type=int, default=12)
    parser.add_argument("--offset", type=int, default=0, help="the first player's character")
    parser.add_argument("--players", nargs="+", help="by default, all")
    arguments = parser.parse_args()

    prompts = Prompts.load()
    scripts = parse_scripts(prompts.text("playtest_players", "en"))
    rotation = islice(cycle(read_characters()[arguments.group]), arguments.offset, None)
    cast = dict(zip(arguments.players or scripts, rotation, strict=False))
    chats = {
        player: [Message(role="system", content=render_system_prompt(character, prompts))]
        for player, character in cast.items()
    }
    spec = ModelSpec(kind="local", model=arguments.model)
    engine = Engine(load_model(spec), load_tokenizer(spec.weights), cache_slots=16_384)
    sampling = {"temperature": arguments.temperature, "max_tokens": MAX_TOKENS}
    for turn in range(arguments.turns):
        for player, chat in chats.items():
            chat.append(Message(role="user", content=scripts[player][turn]))
        replies = engine.complete([Request(list(chat), sampling) for chat in chats.values()])
        for (player, chat), reply in zip(chats.items(), replies, strict=True):
            chat.append(Message(role="assistant", content=reply.text.strip()))
            row = {
                "model": arguments.model.rpartition("/")[2],
                "temperature": arguments.temperature,
                "character": cast[player].name,
                "player": player,
                "turn": turn + 1,
                "message": scripts[player][turn],
                "reply": reply.text.strip(),
            }
            print(json.dumps(row, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
