"""Dividing the playtests into shards."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from ....schemas.job import Job
from ....schemas.playtest import Player, Playtest
from ....schemas.records import Character
from ...characters.player_pairs import PlayerPair, pair_players, read_players
from ...characters.published import knowledge_reader, read_characters
from ...hashing import digest, uniform_hash
from ...interleave import interleave
from ...lore.knowledge import Knowledge
from ...store.output import Output
from ...store.storage.storage_path import StoragePath
from ...templates import Prompts
from ...text.language import primary_language
from ..candidates import JudgedModel
from ..evaluations.eval_items import EvalCharacter
from ..questions import cast_splits
from .chatting import PlaytestShard
from .fact_players import asking_scripts, fishing_scripts
from .scripts import parse_scripts, script_of

_DETECTORS_LANGUAGES = ("en", "zh")


class PlaytestPlan:
    """A shard for each candidate and character. Creating it checks the user's file of players.

    It has no shards for a job without `judge.playtest`.
    """

    def __init__(
        self, job: Job, output: Output, candidates: Sequence[JudgedModel], folder: StoragePath
    ) -> None:
        self.shards: list[PlaytestShard] = []
        self.warnings: list[str] = []
        spec = job.judge.playtest
        if not spec:
            return
        cast = read_characters(output)
        own_players = read_players(spec, cast)
        splits = dict(cast_splits(output).iter_rows())
        played = _in_playing_order(_played_characters(cast, candidates), splits, job.seed)
        pairs = pair_players(spec, own_players, played)
        self.warnings += _warnings(candidates, own_players, pairs)

        prompts = Prompts.load(output, job.prompts)
        pairs_by_character: dict[Character, list[PlayerPair]] = defaultdict(list)
        for pair in pairs:
            pairs_by_character[pair.character].append(pair)
        knowledge_of = knowledge_reader(output)
        # Whoever has a secret is asked for it, even if the other players do not reach them.
        keepers = (profile for profile in played if knowledge_of(profile).secrets)
        for profile in islice(keepers, spec.conversations):
            pairs_by_character.setdefault(profile, [])
        for profile, its_pairs in pairs_by_character.items():
            split = splits[profile.character_id]
            character = EvalCharacter.of(profile, split, prompts, output, job.seed)
            knowledge = knowledge_of(profile)
            self.shards += _shards(spec, character, knowledge, its_pairs, candidates, folder)


def _shards(
    spec: Playtest,
    character: EvalCharacter,
    knowledge: Knowledge,
    pairs: Sequence[PlayerPair],
    candidates: Sequence[JudgedModel],
    folder: StoragePath,
) -> Iterator[PlaytestShard]:
    built_in = parse_scripts(character.text("playtest_players"))
    scripts = [script_of(pair, built_in) for pair in pairs]
    scripts += islice(fishing_scripts(character, knowledge), spec.conversations)
    scripts += islice(asking_scripts(knowledge), spec.conversations)
    has_built_in_player = any(script.examples for script in scripts)
    for candidate in candidates:
        if character.id in candidate.models:
            name = digest(candidate.name, character.id)
            yield PlaytestShard(
                candidate=candidate.name,
                character=character,
                knowledge=knowledge,
                scripts=scripts,
                model=candidate.models[character.id],
                retrieval=candidate.retrieval,
                player_model=spec.player_model if has_built_in_player else None,
                part=folder / f"playtest-scores-{name}.parquet",
                transcript_part=folder / f"playtest-turns-{name}.parquet",
            )


def _played_characters(
    cast: Sequence[Character], candidates: Sequence[JudgedModel]
) -> list[Character]:
    """Return those whom a student plays, or without students, those whom any model plays."""
    students = [candidate for candidate in candidates if candidate.role == "student"]
    played = {character_id for each in students or candidates for character_id in each.models}
    return [character for character in cast if character.character_id in played]


def _in_playing_order(
    characters: Sequence[Character], splits: dict[str, str], seed: int
) -> list[Character]:
    """Shuffle the characters, with the splits taking turns so that a few chats reach both."""
    by_split: dict[str, list[Character]] = {"test": [], "unseen": []}
    for character in sorted(
        characters, key=lambda each: uniform_hash(seed, "playtest", each.character_id)
    ):
        by_split[splits[character.character_id]].append(character)
    return list(interleave(by_split.values()))


def _warnings(
    candidates: Sequence[JudgedModel], own_players: dict[str, Player], pairs: Sequence[PlayerPair]
) -> Iterator[str]:
    if files := [candidate.name for candidate in candidates if candidate.replies is not None]:
        yield f"{', '.join(files)}: an answer file cannot chat, so it has no playtests."
    if idle := sorted(own_players.keys() - {pair.player for pair in pairs}):
        yield f"No student plays a character of these players, who are left out: {', '.join(idle)}."
    languages = {primary_language(pair.character.language) for pair in pairs}
    if others := sorted(languages.difference(_DETECTORS_LANGUAGES)):
        yield (
            f"In playtests of characters who speak {', '.join(others)}, the built-in players write "
            "English, and `breaks` and `speaks_for_user` miss what is not English or Chinese."
        )
