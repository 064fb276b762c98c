"""The shard that makes one character's samples with one recipe."""

import asyncio
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from ...schemas.models import ModelSpec
from ...schemas.recipe_options import CustomRecipeOptions, RecipeOptions
from ...schemas.records import Character
from ..characters.system_prompt import render_system_prompt
from ..execution.shard import ShardContext, ShardResult
from ..filters.overused_phrases import OverusedPhrases
from ..filters.ranking import ReplyRanking
from ..filters.review import REVIEW_STEP, ReviewChecks, Reviewer, reviews_for
from ..filters.screen import ConversationScreen
from ..filters.work_index import work_index
from ..hashing import digest
from ..lore.entries import FactQuestions
from ..lore.knowledge import Knowledge
from ..models.journal_key import model_identity
from ..models.teacher import Teacher
from ..recipes.catalog import find_recipe, traits_of
from ..recipes.interface import Batch, Candidate, Instruction, Role, Traits
from ..review.decisions import Decision
from ..shard_stats import ShardStats
from ..store.output import Output
from ..store.shared_file import SharedFile
from ..store.storage.storage_path import StoragePath
from ..store.tables import read_part
from ..text.language import source_language
from .attempts import BestOf
from .character_files import CharacterFiles
from .fill import FilledShard, fill_shard
from .generation_settings import GenerationSettings
from .kept_rows import encode_kept, read_build, read_kept
from .recipe_result import RecipeResult
from .redo import Redo
from .resumed_items import resumed_first
from .reviewed_rows import ReviewedRows
from .sample_builder import SampleBuilder
from .sample_review import SampleReview


@dataclass(frozen=True)
class _Build:
    """The record of a finished run of a shard, which its file keeps in the footer."""

    inputs_digest: str
    excluded: list[str]
    """The ids under `exclude` that its rows have."""
    result: RecipeResult
    stats: ShardStats


_BUILD = TypeAdapter(_Build)


@dataclass(frozen=True, kw_only=True)
class RecipeShard:
    """Brings one character's samples of one recipe to `target`, and writes all their rows."""

    character: Character
    recipe: str
    options: RecipeOptions
    model: ModelSpec | None
    """None in a job that has no teacher."""
    target: int
    unseen: bool
    config: GenerationSettings
    files: CharacterFiles
    drafts: Mapping[str, FactQuestions]
    """The teacher's questions on the character's facts."""
    pool: SharedFile[Instruction] | None
    recipe_inputs: Any
    settings: str
    """A digest of what the user chose, under which its rows are kept."""
    writes_to: Literal["kept", "scratch"] | None
    """`plan` changes no kept row, so it writes its rows to scratch."""
    redo: frozenset[str] = frozenset()
    """The ids of the kept samples that are to get new replies."""
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    """The user's decisions on its rows, by id."""
    material: int | None = None
    """The samples that the source holds for it, where that is known."""

    @property
    def size(self) -> int:
        """The samples that it is expected to end with."""
        return self.target if self.material is None else min(self.target, self.material)

    @property
    def models(self) -> Sequence[ModelSpec]:
        return [*filter(None, [self.model, self.options.helper]), *self.config.filters.models]

    @property
    def traits(self) -> Traits:
        """Its recipe's. They are not carried along, since they may hold a user's functions."""
        return traits_of(find_recipe(self.recipe, self.options, self.config.folder))

    @property
    def teacher_name(self) -> str:
        """The `teacher` of its rows, which is empty if no model takes part."""
        return self.model.model if self.model and self.traits.uses_teacher else ""

    async def run(self, context: ShardContext) -> RecipeResult:
        options = self.options
        recipe = find_recipe(self.recipe, options, self.config.folder)
        role = self.role(context.output)
        screen = self._screen(role)
        review = self._review(context, role, screen.cites_passages)

        def new_builder() -> SampleBuilder:
            return self._builder(context, role, screen, review)

        def start_recipe() -> AsyncIterator[Candidate | Batch]:
            return recipe(role, options, self.teacher(context))

        def start_filling() -> AsyncIterator[Candidate | Batch]:
            resumed = self.resumed_file(context.output)
            return resumed_first(resumed, role, self.teacher(context), start_recipe())

        file = self.file(context.output)
        has_scratch_rows = self.writes_to == "scratch" and file.exists()
        stored = read_kept(file if has_scratch_rows else self.kept_file(context.output))
        if self.redo and (teacher := self.teacher(context)):
            redo = Redo(context, role, teacher, start_recipe, new_builder, options.tries)
            stored = await redo.apply(stored, self.redo)
        reviewed = self._reviewed_rows(context.output)
        filled = await fill_shard(
            context,
            new_builder(),
            stored,
            start_filling,
            target=self.target,
            options=options,
            reviewed=reviewed,
        )
        review_stats = review.finish(context.stats, filled.unfetched) if review else None
        return await self._write(context, filled, review_stats, reviewed.decisions)

    async def count_items(self, output: Output) -> int:
        """Count what the recipe yields without a teacher, up to the target."""
        recipe = find_recipe(self.recipe, self.options, self.config.folder)
        count = 0
        async for _ in recipe(self.role(output), self.options, None):
            count += 1
            if count == self.target:
                break
        return count

    def kept_file(self, output: Output) -> StoragePath:
        """Return the file that keeps its rows for good."""
        return output.kept / self.character.character_id / f"{self.recipe}.{self.settings}.parquet"

    def resumed_file(self, output: Output) -> StoragePath:
        """Return the file of the items that an earlier release left unfinished, if any did."""
        kept = self.kept_file(output)
        return kept.parent / f"{kept.name.removesuffix(kept.suffix)}.resumed.json"

    def file(self, output: Output) -> StoragePath:
        """Return the file that its run writes."""
        if self.writes_to == "scratch":
            return output.scratch / "parts" / self.character.character_id / f"{self.recipe}.parquet"
        return self.kept_file(output)

    def reviews(self) -> list[ReviewChecks]:
        """Return the reviews that each of its samples must pass."""
        by_model = self.traits.replies_by_model
        return reviews_for(self.config.filters, self.character.language, by_model)

    def review_digest(self) -> str | None:
        """Return a digest of the review's settings, or None if it has no review."""
        parts: list[object] = []
        for review in self.reviews():
            model = self._reviewer_model(review)
            parts += [
                model_identity(model),
                model.sampling_with(None),
                review.questions,
                review.policy,
                self.config.prompts.users_templates([review.template], self.character.language),
            ]
        return digest(*parts) if parts else None

    def stored_result(self, output: Output) -> ShardResult[RecipeResult] | None:
        """Return the result of an earlier run of this shard, if a new one would repeat it."""
        path = self.kept_file(output)
        try:
            build = _BUILD.validate_json(read_build(path))
        except ValidationError:
            return None
        if build.inputs_digest != self._inputs_digest(self.decisions):
            return None
        if build.stats.retryable and build.result.ending != "target":
            return None
        exclude = self.config.exclude
        ids = read_part(path, ["id"])["id"] if exclude else ()
        if sorted(exclude.intersection(ids)) != build.excluded:
            return None
        return ShardResult(build.result, build.stats)

    def _reviewed_rows(self, output: Output) -> ReviewedRows:
        name = self.character.character_id, self.recipe
        own_file = self.kept_file(output)
        return ReviewedRows.find(self.decisions, self.config.filters, output, name, own_file)

    async def _write(
        self,
        context: ShardContext,
        filled: FilledShard,
        review_stats: ShardStats | None,
        applied: Mapping[str, Decision],
    ) -> RecipeResult:
        rows = filled.rows.rows
        finished = not context.stats.missing and context.stop is None
        has_file = self.writes_to is not None and bool(rows or finished)
        current = [row.rejected_as for row in rows if row.current]
        result = RecipeResult(
            kept=current.count(None),
            items=filled.items,
            ending=filled.ending,
            reasons=Counter(reason for reason in current if reason),
            build_id=uuid.uuid4().hex if has_file else None,
            pool_name=self.pool.path.name if self.pool else None,
            review_stats=review_stats,
        )
        build = b""
        if finished:
            excluded = sorted(self.config.exclude.intersection(row.id for row in rows))
            stats = context.stats.as_replayed()
            build = _BUILD.dump_json(_Build(self._inputs_digest(applied), excluded, result, stats))
        if has_file:
            # The worker's other shards go on while this one waits for the disk or for S3.
            content = encode_kept(filled.rows, build)
            await asyncio.to_thread(self.file(context.output).write_atomic, content)
        return result

    def _inputs_digest(self, decisions: Mapping[str, Decision]) -> str:
        """Hash all that its run depends on, beside its settings, its pool and `exclude`."""
        return digest(
            self.config.digest,
            self.character,
            render_system_prompt(self.character, self.config.prompts),
            self.review_digest(),
            self.files.script.path.name,
            [file and file.path.name for file in (self.files.entries, self.files.later)],
            self.drafts,
            self.target,
            self.unseen,
            self.options.tries,
            self.options.patience,
            decisions,
        )

    def steps(
        self, result: ShardResult[RecipeResult]
    ) -> Iterator[tuple[str, ModelSpec, ShardStats]]:
        """Yield what `plan` prices: the recipe, and apart from it its helper and its reviewer."""
        review_stats = result.value.review_stats if result.value else None
        review_models = self.config.filters.models
        stats = result.stats
        if review_stats and review_models:
            stats = stats.without_requests_of(review_stats)
        helpers_stats = stats.helpers_part()
        if self.options.helper:
            stats = stats.without_requests_of(helpers_stats)
        if self.model:
            yield self.recipe, self.model, stats
        if self.options.helper:
            yield f"{self.recipe}.helper", self.options.helper, helpers_stats
        if review_stats and review_models:
            yield REVIEW_STEP, review_models[0], review_stats

    def _reviewer_model(self, review: ReviewChecks) -> ModelSpec:
        model = review.model or self.model
        assert model, "a job with a review and no model for it is refused when it is loaded"
        return model

    def teacher(self, context: ShardContext) -> Teacher | None:
        """Return the client of its model, or None in a job that has no teacher."""
        owner = self.character.character_id
        options = self.options
        teacher = self.model and context.teacher(self.model, owner, self.recipe, options.sampling)
        if teacher and options.helper:
            teacher.use_helper(context.teacher(options.helper, owner, self.recipe))
        return teacher

    def _builder(
        self,
        context: ShardContext,
        role: Role,
        screen: ConversationScreen,
        review: SampleReview | None,
    ) -> SampleBuilder:
        filters = self.config.filters
        work = work_index(self.files.script)
        answers = self.options.best_of
        checks_overuse = screen.written_by_model and "overused_phrase" not in filters.off
        return SampleBuilder(
            role,
            screen,
            system_prompt=role.system_prompt,
            teacher_name=self.teacher_name,
            tries=self.options.tries,
            similarity=filters.similarity,
            run_id=context.output.run_id,
            stats=context.stats,
            review=review,
            best_of=BestOf(answers, ReplyRanking(self.character, work)) if answers > 1 else None,
            overuse=OverusedPhrases(self.character, work) if checks_overuse else None,
            exclude=self.config.exclude,
        )

    def role(self, output: Output) -> Role:
        """Return what its recipe is given."""
        files = self.files
        left_out = files.left_out.read() if files.left_out else ()
        entries = files.entries.read() if files.entries else ()
        return Role(
            self.character,
            # A recipe may reorder these, and the worker's other shards read the same lists.
            list(self.files.script.read()),
            output,
            knowledge=Knowledge(self.character, entries, self.drafts),
            later_lines=files.later.read() if files.later else (),
            prompts=self.config.prompts,
            seed=self.config.seed,
            test_share=self.config.test_share,
            unseen=self.unseen,
            left_out=frozenset(line.line_id for line in left_out),
            evidence_is_examples=self.traits.evidence == "examples",
            pool=list(self.pool.read()) if self.pool else (),
            inputs=self.recipe_inputs,
        )

    def _screen(self, role: Role) -> ConversationScreen:
        traits = self.traits
        is_unnamed = self.character.language == "other"
        language = source_language(self.character, role.script) if is_unnamed else None
        filters = self.config.filter_chain(
            source_language=language,
            written_by_model=traits.replies_by_model,
            work=work_index(self.files.script),
            may_quote=isinstance(self.options, CustomRecipeOptions),
            only_talk=traits.only_talk,
        )
        return ConversationScreen(
            view=role,
            recipe=self.recipe,
            filters=filters,
            greeting_filters=self.config.filter_chain(written_by_model=False),
            written_by_model=traits.replies_by_model,
            cites_passages=traits.evidence == "passage",
        )

    def _review(
        self, context: ShardContext, role: Role, cites_passages: bool
    ) -> SampleReview | None:
        settings_digest = self.review_digest()
        if not settings_digest:
            return None
        journal = self.character.character_id, self.recipe
        reviewers = [
            Reviewer(checks, self._reviewer_model(checks), self.config.prompts, context, journal)
            for checks in self.reviews()
        ]
        return SampleReview(
            role, role.system_prompt, reviewers, settings_digest, cites_passages=cites_passages
        )
