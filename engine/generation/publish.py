"""Making the four tables of a generation."""

from hashlib import blake2b
from itertools import chain, compress
from operator import not_

from ...schemas.records import Character
from ..characters.published import joined_works_metadata
from ..hashing import digest
from ..recipes.catalog import traits_metadata
from ..store.publication import Publication
from ..store.tables import read_part, to_arrow
from .gather import checked_parts, table_rows
from .pipeline import GenerationPipeline
from .unselected import unselected_characters


def add_tables(pipeline: GenerationPipeline, publication: Publication) -> None:
    """Add `characters`, `lines`, `rejects` and `samples` to the publication."""
    inputs = pipeline.inputs
    cast = _profiled_cast(pipeline)
    imported = inputs.imported
    if any(character.character_id in imported.parts for character in cast):
        # Their imported rows' system prompts take the profiles that have been drafted since.
        imported = inputs.import_datasets(cast)
    everyone = [*cast, *imported.characters]
    characters = to_arrow("characters", everyone)
    publication.add_table("characters", [characters], joined_works_metadata(inputs.roster))
    lines = (read_part(part).to_arrow() for part in inputs.cast.line_parts)
    # Training retrieves examples from a data set's lines too, and they may be of the same work.
    is_held_out = inputs.cast.held_out.quoted_in(line.text for line in imported.lines)
    imported_lines = list(compress(imported.lines, map(not_, is_held_out)))
    lines = chain(lines, [to_arrow("lines", imported_lines)])
    publication.add_table(
        "lines", lines, inputs.cast.split.as_metadata() | inputs.lore.as_metadata()
    )
    with checked_parts(pipeline, imported.parts) as parts:
        publication.add_table("rejects", table_rows(parts, everyone, kept=False))
        metadata = traits_metadata(inputs.traits)
        publication.add_table("samples", table_rows(parts, everyone, kept=True), metadata)


def content_key(pipeline: GenerationPipeline) -> str | None:
    """Return a text that two runs share only if their tables would be equal.

    A job with data sets, or a part of a job, has none, and is published each time.
    """
    inputs = pipeline.inputs
    if inputs.job.datasets or pipeline.selected:
        return None
    results = [run.result.value for run in pipeline.runs.values()]
    cast = _profiled_cast(pipeline)
    return digest(
        inputs.config.digest,
        sorted(result.build_id for result in results if result and result.build_id),
        cast,
        inputs.cast.split,
        [inputs.roster.person_id(character) for character in inputs.roster.chosen],
        [blake2b(part.read_bytes()).hexdigest() for part in inputs.cast.line_parts],
        *(stored.decode() for stored in inputs.lore.as_metadata().values()),
    )


def _profiled_cast(pipeline: GenerationPipeline) -> list[Character]:
    published = unselected_characters(pipeline)
    return [
        pipeline.profiled.get(character) or published.get(character.character_id, character)
        for character in pipeline.inputs.roster.chosen
    ]
