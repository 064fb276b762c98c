"""Writing multiple-choice questions on a character's motives, from scenes not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import polars as pl
from pydantic import BaseModel, Field

from ....schemas.models import ModelSpec
from ....schemas.records import Character, Line, Rejection
from ...characters.passages import Passage, cut_passages, default_passage_words, passage_tokens
from ...characters.published import read_knowledge, read_published_split, read_script
from ...execution.concurrent import map_concurrently
from ...execution.shard import ShardContext
from ...hashing import uniform_hash
from ...models.backend import ReplyUnavailable
from ...models.request_size import gets_small_requests, has_format_1_replies
from ...models.teacher import Rejected, Teacher
from ...recipes.catalog import PublishedTraits
from ...store.output import Output
from ...store.tables import scan_table
from ...text.words import words
from ..gather import MAX_CONCURRENT_TASKS
from ..questions import trained_samples
from .eval_items import EvalCharacter, EvalItem, MultipleChoice

_MAX_TOKENS = 512
_PARTITION = "judge.motives"
_STEP = "motivation questions"


# The teacher's reply. A docstring would enter its schema, and so change the request.
class Motives(BaseModel):
    scenario: str
    question: str
    motive: str
    wrong_motives: list[str] = Field(min_length=3, max_length=3)


@dataclass(frozen=True, kw_only=True)
class MotivationShard:
    """The shard in which the teacher writes up to `size` questions on one character's motives."""

    character: EvalCharacter
    model: ModelSpec
    size: int
    trained: set[str]
    """The groups and line ids of the character's work that were trained on."""
    former_train_groups: set[str]

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The model that writes the questions."""
        return [self.model]

    async def run(self, context: ShardContext) -> list[EvalItem]:
        """Return one question for each scene. Those that are unusable are counted as failures."""
        stats = context.stats
        teacher = context.teacher(self.model, self.character.id, _PARTITION)
        scenes = self.choose_scenes(context)
        stats.done += self.size - len(scenes)

        async def write_and_count(scene: Passage) -> EvalItem | None:
            try:
                item = await self._write_question(teacher, scene)
            except ReplyUnavailable:
                return None
            except Rejected as rejected:
                stats.fail(_STEP, rejected.rejection, rejected.text)
                item = None
            else:
                stats.passed[_STEP] += 1
            stats.done += 1
            return item

        items = await map_concurrently(write_and_count, scenes, limit=MAX_CONCURRENT_TASKS)
        return [item for item in items if item]

    async def _write_question(self, teacher: Teacher, scene: Passage) -> EvalItem:
        messages = self.character.messages("motivation_question", scene=scene.text)
        motives = await teacher.ask_json(messages, Motives, max_tokens=_MAX_TOKENS)
        options = [motives.motive, *motives.wrong_motives]
        wordings = [tuple(words(text)) for text in (motives.question, *options)]
        if not all(wordings) or len(set(wordings)) < len(wordings):
            rejection = Rejection("malformed", "an option is empty or repeated")
            raise Rejected(rejection, motives.model_dump_json())
        choice = MultipleChoice(
            scenario=motives.scenario,
            question=motives.question,
            options=options,
            correct_option=motives.motive,
        )
        line_ids = tuple(line.line_id for line in scene.lines)
        return self.character.choice_item(choice, group=scene.name, evidence=line_ids)

    def choose_scenes(self, context: ShardContext) -> list[Passage]:
        """Return up to `size` passages with the character in them, which were not trained on."""
        profile = self.character.profile
        teacher = context.teacher(self.model, self.character.id, _PARTITION)
        partition = context.output.journal / self.character.id / _PARTITION
        length = default_passage_words(gets_small_requests(self.model, partition))
        max_tokens = passage_tokens(length, teacher, _MAX_TOKENS)
        knowledge = read_knowledge(context.output, profile)
        script = list(filter(knowledge.sees, read_script(context.output, profile.work)))
        speakers = {line.speaker for line in script if line.speaker}
        stretches = _test_stretches(script)
        is_from_format_1 = has_format_1_replies(self.model, partition)
        if is_from_format_1 and not read_published_split(context.output).canon_share:
            # Its questions were on any passage of the unsplit script, and others would be bought.
            stretches = [[replace(line, stretch=None) for line in script]]
        scenes = [
            scene
            for stretch in stretches
            for scene in cut_passages(stretch, max_tokens)
            if scene.name not in self.former_train_groups
            if self.trained.isdisjoint([scene.name, *scene.line_ids])
            if _is_in_scene(profile, scene, speakers)
        ]
        scenes.sort(key=lambda scene: uniform_hash(self.character.seed, "motive", scene.name))
        return scenes[: self.size]


def trained_scenes_by_work(output: Output, former_groups: set[str]) -> dict[str, set[str]]:
    """Return each work's groups and line ids that were trained on, other than as style examples."""
    style_recipes = PublishedTraits(output).with_evidence("examples")
    samples = trained_samples(output, former_groups).filter(~pl.col("recipe").is_in(style_recipes))
    cited = samples.select(line_id=pl.col("evidence").explode()).unique()
    lines = scan_table(output, "lines").join(cited, on="line_id", how="semi")
    trained = pl.concat([samples.select("work", id="group"), lines.select("work", id="line_id")])
    by_work = trained.group_by("work").agg(pl.col("id").unique()).collect()
    return {work: set(ids) for work, ids in by_work.iter_rows()}


def _test_stretches(script: Sequence[Line]) -> list[Sequence[Line]]:
    """Return the stretches that are held out for test questions, or else the whole script."""
    test_lines = [line for line in script if line.split == "test"]
    stretches = groupby(test_lines, key=lambda line: line.stretch)
    return [list(lines) for _, lines in stretches] or [script]


def _is_in_scene(character: Character, scene: Passage, speakers: set[str]) -> bool:
    """Return whether the character speaks in the scene or, if they never speak, is named in it.

    In a work without any speakers, every scene counts.
    """
    if not speakers:
        return True
    if character.name in speakers:
        return any(line.speaker == character.name for line in scene.lines)
    return any(name in scene.text for name in (character.name, *character.aliases))
