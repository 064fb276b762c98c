"""A generation's four tables, from what its shards and data sets left in scratch."""

from collections import defaultdict
from itertools import chain
from pathlib import Path

from ..datasets.importing import import_datasets
from ..publishing.samples import publish_samples
from ..store.files import existing
from ..store.tables import publish_table, read_part, to_arrow
from .stages import Generation


def publish(generation: Generation) -> None:
    inputs = generation.inputs
    job, output, imported = inputs.job, inputs.output, inputs.imported
    cast = [generation.profiled.get(character, character) for character in inputs.roster.chosen]
    if any(character.character_id in imported.parts for character in cast):
        # Their imported rows' system prompts take the profiles that have been drafted since.
        imported = import_datasets(job, output, inputs.setting.prompts, cast)
    publish_table(output, "characters", [to_arrow("characters", [*cast, *imported.characters])])
    lines = (read_part(part).to_arrow() for part in inputs.cast.lines)
    publish_table(output, "lines", chain(lines, [to_arrow("lines", imported.lines)]))
    shards = [shard for shard, _ in generation.filled.values()]
    written = existing(output.scratch, [shard.part(output) for shard in shards])
    person = {character.character_id: inputs.roster.person(character) for character in cast}
    made: dict[str, list[Path]] = defaultdict(list)
    brought: dict[str, list[Path]] = defaultdict(list)
    for shard in shards:
        if (part := shard.part(output)) in written:
            made[person[shard.character.character_id]].append(part)
    for character_id, parts in imported.parts.items():
        brought[person.get(character_id, character_id)] += parts
    publish_samples(output, made, brought, job)
