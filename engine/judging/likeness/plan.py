"""Dividing likeness into shards, and deciding whom it can fairly measure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

from ....schemas.errors import BadInput
from ....schemas.job import Job
from ...characters.choose_cues import ChosenCues
from ...characters.cues import Cue
from ...characters.published import read_joined_works, read_published_split
from ...characters.system_prompt import published_system_prompts, render_system_prompt
from ...hashing import digest
from ...store.output import Output
from ...store.storage.storage_path import StoragePath
from ...store.tables import scan_table
from ...templates import Prompts
from ..candidates import JudgedModel
from ..scores import CANON
from .fairness import unfair_characters
from .shards import ReplyShard, ScoringShard, has_logits
from .unmeasured import REASONS, Unmeasured


class LikenessPlan:
    """The shards of two steps: candidates reply to the cues, and the replies are scored."""

    def __init__(
        self,
        job: Job,
        output: Output,
        candidates: Sequence[JudgedModel],
        cues: ChosenCues,
        folder: StoragePath,
    ) -> None:
        self._job = job
        self._output = output
        self._cues = cues
        self._folder = folder
        self.unmeasured = list(self._characters_without_cues())
        """What is known to be missing before any shard has run."""
        self.reply_shards: list[ReplyShard] = []
        self.scoring_shards: list[ScoringShard] = []
        if not cues:
            return
        self._system_prompts = system_prompts(job, output, cues)
        for candidate in candidates:
            self._add_candidate(candidate)
        self.scoring_shards += self._scoring_shards()

    def _characters_without_cues(self) -> Iterator[Unmeasured]:
        left_out = self._cues.left_out
        if not self._cues and set(left_out.values()) == {"no_cues"}:
            yield Unmeasured(reason=REASONS[_why_nobody_has_cues(self._job, self._output)])
            return
        for character_id, reason in left_out.items():
            yield Unmeasured(character_id=character_id, reason=REASONS[reason])

    def _add_candidate(self, candidate: JudgedModel) -> None:
        name = candidate.name
        if name == CANON:
            raise BadInput(
                f"'{CANON}' stands for the real lines in likeness; rename that candidate"
            )
        unfair = set()
        if candidate.role == "student":
            unfair = unfair_characters(self._job, self._output, name, self._cues)
        shards = []
        for character_id, cues in self._cues.by_character.items():
            source = candidate.source_of_replies(character_id, [cue.id for cue in cues])
            if not source:
                continue
            if character_id in unfair:
                reason = REASONS["trained_on"]
                self.unmeasured.append(
                    Unmeasured(candidate=name, character_id=character_id, reason=reason)
                )
                continue
            shard = ReplyShard(
                candidate=name,
                character_id=character_id,
                system_prompt=self._system_prompts[character_id],
                cues=cues,
                source=source,
                retrieval=candidate.retrieval,
                part=self._folder / f"likeness-replies-{digest(name, character_id)}.parquet",
            )
            shards.append(shard)
        self.reply_shards += shards
        if shards and not has_logits(shards[0].source):
            self.unmeasured.append(
                Unmeasured(candidate=name, metric="line_loss", reason=REASONS["no_logits"])
            )
        elif not shards and candidate.role == "file":
            self.unmeasured.append(Unmeasured(candidate=name, reason=REASONS["no_answers"]))

    def _scoring_shards(self) -> Iterator[ScoringShard]:
        """Yield a shard for each work and language, whose characters share their classifiers."""
        joined_works = read_joined_works(self._output)
        keys = {}
        cues_by_key: dict[tuple[tuple[str, ...], str], list[Cue]] = defaultdict(list)
        for character_id, cues in self._cues.by_character.items():
            character = cues[0].character
            works = tuple(joined_works.get(character_id, [character.work]))
            keys[character_id] = works, character.language
            cues_by_key[keys[character_id]] += cues
        parts_by_key = defaultdict(list)
        for shard in self.reply_shards:
            parts_by_key[keys[shard.character_id]].append(shard.part)
        for key, reply_parts in parts_by_key.items():
            yield ScoringShard(
                works=key[0],
                cues=cues_by_key[key],
                reply_parts=reply_parts,
                part=self._folder / f"likeness-scores-{digest(key)}.parquet",
            )


def system_prompts(job: Job, output: Output, cues: ChosenCues) -> dict[str, str]:
    """Return, by id, the system prompt that each character who has cues was trained with."""
    published = published_system_prompts(output)
    templates = Prompts.load(output, job.prompts)
    return {
        character_id: published.get(character_id)
        or render_system_prompt(own_cues[0].character, templates)
        for character_id, own_cues in cues.by_character.items()
    }


def _why_nobody_has_cues(job: Job, output: Output) -> str:
    if not scan_table(output, "lines").select(pl.col("speaker").count()).collect().item():
        return "no_source"
    if not job.splits.canon:
        return "canon_is_zero"
    return "no_cues" if read_published_split(output).canon_share else "needs_redraft"
