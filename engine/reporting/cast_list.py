"""The report's cast list: each character's profile and counts, furthest from target first."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from ...schemas.job import Job
from ..cast.speakers import Speaker, matching_speakers
from ..store.output import Output
from ..text.names import name_key
from .queries import scan_or_empty
from .reply_stats import ReplyStyle
from .truncate import MAX_NAME_BYTES, json_size, truncate
from .withheld import Withheld

_MAX_ALIASES = 8
_MAX_CATCHPHRASES = 12
_MAX_LANGUAGE_BYTES = 20
_MIN_PROFILE_BYTES = 150
_MAX_PROFILE_BYTES = 6000
_TRUNCATION_MARK_BYTES = 8


@dataclass(frozen=True)
class CastEntry:
    """One character as the report shows them."""

    id: str
    name: str
    work: str
    language: str
    aliases: list[str]
    speeches: int
    description: str
    catchphrases: list[str]
    kept: dict[str, int]
    """The number of samples, by recipe."""
    target: dict[str, int]
    """The number that the job asks for, by recipe. Imported samples have no target."""
    rejected: int
    voice: ReplyStyle | None

    def without_profile(self) -> "CastEntry":
        """Return the entry without its description and catchphrases."""
        return replace(self, description="", catchphrases=[])

    @property
    def completion(self) -> float:
        """The lowest share of its target that any of the character's recipes has reached."""
        shares = (self.kept.get(recipe, 0) / target for recipe, target in self.target.items())
        return min([1.0, *shares])


def read_cast_list(
    job: Job, output: Output, styles: dict[str, ReplyStyle], withheld: Withheld
) -> list[CastEntry]:
    """Return an entry for every character, the least complete first."""
    characters = scan_or_empty(output, "characters").drop("facts").collect().to_dicts()
    counts = _count_samples(output)
    kept = _kept_by_character(counts)
    generated = counts.filter(~pl.col("imported"))
    only_imported = kept.keys() - set(generated["character_id"])
    rejects = scan_or_empty(output, "rejects").group_by("character_id").len().collect()
    reject_counts = dict(rejects.iter_rows())
    weights = _character_weights(job, characters)
    max_target = math.inf
    if output.preview and len(generated):
        # A preview does not record its size, but its fullest shard shows it.
        max_target = max(generated["len"])

    entries = []
    for character in characters:
        character_id = character["character_id"]
        targets = {}
        if character_id not in only_imported:
            targets = _targets(job, weights.get(character_id, 1), max_target)
        aliases = character["aliases"] or []
        description = character["description"] or ""
        catchphrases = character["catchphrases"] or []
        entry = CastEntry(
            id=character_id,
            name=truncate(character["name"], MAX_NAME_BYTES),
            work=truncate(character["work"], MAX_NAME_BYTES),
            language=truncate(character["language"], _MAX_LANGUAGE_BYTES),
            aliases=[truncate(alias, MAX_NAME_BYTES) for alias in aliases[:_MAX_ALIASES]],
            speeches=character["speeches"] or 0,
            description="" if withheld.is_in_text(description) else description,
            catchphrases=[phrase for phrase in catchphrases if not withheld.is_in_text(phrase)],
            kept=kept.get(character_id, {}),
            target=targets,
            rejected=reject_counts.get(character_id, 0),
            voice=styles.get(character_id),
        )
        entries.append(entry)
    return sorted(entries, key=_least_complete_first)


def truncate_cast_list(cast: list[CastEntry], max_bytes: int) -> list[CastEntry]:
    """Truncate the profiles to equal shares, then drop entries from the end until the list fits."""
    without_profiles = [entry.without_profile() for entry in cast]
    share = (max_bytes - json_size(without_profiles)) // max(len(cast), 1)
    profile_bytes = min(max(share, _MIN_PROFILE_BYTES), _MAX_PROFILE_BYTES)
    listed = []
    remaining = max_bytes
    for entry in cast:
        truncated = _truncate_profile(entry, profile_bytes)
        remaining -= json_size(truncated) + len(",")
        if remaining < 0:
            break
        listed.append(truncated)
    return listed


def _least_complete_first(entry: CastEntry) -> tuple[float, int, str, str]:
    return entry.completion, sum(entry.kept.values()), entry.name, entry.id


def _truncate_profile(entry: CastEntry, max_bytes: int) -> CastEntry:
    """Give the catchphrases up to half of the bytes, and the description the rest."""
    catchphrases = [
        truncate(phrase, MAX_NAME_BYTES) for phrase in entry.catchphrases[:_MAX_CATCHPHRASES]
    ]
    while catchphrases and json_size(catchphrases) > max_bytes // 2:
        catchphrases.pop()
    description_bytes = max_bytes - json_size(catchphrases) - _TRUNCATION_MARK_BYTES
    description = truncate(entry.description, description_bytes)
    return replace(entry, description=description, catchphrases=catchphrases)


def _count_samples(output: Output) -> pl.DataFrame:
    """Return the number of samples (`len`) by `character_id`, `recipe` and `imported`."""
    imported = pl.col("meta").str.contains('"imported":', literal=True).fill_null(False)
    groups = scan_or_empty(output, "samples").group_by("character_id", "recipe", imported=imported)
    return groups.len().sort("imported", "recipe").collect()


def _kept_by_character(counts: pl.DataFrame) -> dict[str, dict[str, int]]:
    """Arrange the counts by character and recipe, with imported samples labelled as such."""
    kept: dict[str, dict[str, int]] = defaultdict(dict)
    for character_id, recipe, is_imported, count in counts.iter_rows():
        label = truncate(recipe, MAX_NAME_BYTES)
        if is_imported and recipe != "imported":
            label += " (imported)"
        kept[character_id][label] = count
    return kept


def _targets(job: Job, weight: float, max_target: float) -> dict[str, int]:
    if not job.generates:
        return {}
    targets = {recipe: options.target(weight) for recipe, options in job.recipes.chosen().items()}
    return {recipe: int(min(target, max_target)) for recipe, target in targets.items() if target}


def _character_weights(job: Job, characters: list[dict[str, Any]]) -> dict[str, float]:
    """Return the job file's weights by character id.

    Names are matched against the `characters` table, so that no source is read.
    """
    weight_by_name = {
        name: spec.weight
        for name, spec in job.cast.characters.items()
        if "weight" in spec.model_fields_set
    }
    if not weight_by_name:
        return {}
    ids_by_name_key: dict[str, dict[Speaker, str]] = defaultdict(dict)
    for character in characters:
        aliases: set[str] = set(character["aliases"] or ())
        speaker = Speaker(character["work"], character["name"], aliases=aliases)
        for name in (speaker.name, *speaker.aliases):
            ids_by_name_key[name_key(name)][speaker] = character["character_id"]

    weights = {}
    # "Work/Name" comes last, so that it overrides a bare name.
    for name in sorted(weight_by_name, key=lambda name: ("/" in name, name)):
        bare_name = name.rpartition("/")[2]
        id_by_speaker = ids_by_name_key[name_key(name)] | ids_by_name_key[name_key(bare_name)]
        for speaker in matching_speakers(id_by_speaker, name):
            weights[id_by_speaker[speaker]] = weight_by_name[name]
    return weights
