"""The shard that writes new questions for one recipe's pool in one language."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from ...schemas.models import ModelSpec
from ...schemas.recipe_options import RecipeOptions
from ...schemas.records import Character
from ..execution.shard import ShardContext
from ..filters.chain import FilterChain
from ..filters.screen import ConversationScreen
from ..recipes.catalog import find_recipe, traits_of
from ..recipes.interface import Batch, Candidate, Instruction, Role
from .fill import fill_shard
from .generation_settings import GenerationSettings
from .kept_rows import KeptRows, read_kept, write_kept
from .sample_builder import SampleBuilder

# A plain answer is no role-play, so these have nothing to say about it.
_ROLE_PLAY_FILTERS = ["speaks_for_user", "third_person"]


@dataclass(frozen=True, kw_only=True)
class PoolShard:
    """Returns the first `size` new questions of one fixed sequence, so a larger pool keeps them."""

    recipe: str
    step: str
    """The pool's name in the journal and the plan."""
    language: str
    starter: Sequence[Instruction]
    size: int
    model: ModelSpec
    options: RecipeOptions
    config: GenerationSettings
    settings: str
    """A digest of what the user chose, under which its questions are kept."""
    keeps_rows: bool

    @property
    def models(self) -> Sequence[ModelSpec]:
        return [self.model]

    async def run(self, context: ShardContext) -> list[Instruction]:
        options = self.options
        pool = traits_of(find_recipe(self.recipe, options, self.config.folder)).pool
        assert pool
        role = self._assistant_role(context)
        owner = role.character.character_id

        def start_recipe() -> AsyncIterator[Candidate | Batch]:
            return pool.write(role, options, context.teacher(self.model, owner, self.step))

        path = context.output.kept / owner / f"{self.step}.{self.settings}.parquet"
        stored = read_kept(path)
        builder = self._builder(context, role)
        filled = await fill_shard(
            context, builder, stored, start_recipe, target=self.size, options=options
        )
        # What follows a missing reply is not yet part of the sequence: that reply goes before it.
        rows = [row for row in filled.rows.rows if not row.provisional]
        if self.keeps_rows and len(rows) > len(stored.rows):
            write_kept(path, KeptRows(rows))
        return [
            Instruction(text=row.messages[1]["content"], plain_answer=row.messages[-1]["content"])
            for row in rows
            if row.current and not row.rejected_as
        ]

    def _assistant_role(self, context: ShardContext) -> Role:
        """A pool belongs to no character, so it is written in the role of a plain assistant."""
        assistant = Character(
            character_id=f"pool-{self.language}",
            name="Assistant",
            work="",
            language=self.language,
            machine=False,
        )
        config = self.config
        return Role(
            assistant,
            (),
            context.output,
            prompts=config.prompts,
            seed=config.seed,
            pool=self.starter,
        )

    def _builder(self, context: ShardContext, role: Role) -> SampleBuilder:
        filters = self.config.filters
        off = [*filters.off, *_ROLE_PLAY_FILTERS]
        chain = FilterChain(filters.model_copy(update={"off": off}))
        builder = SampleBuilder(
            role,
            ConversationScreen(view=role, recipe=self.step, filters=chain),
            system_prompt="",
            teacher_name=self.model.model,
            tries=self.options.tries,
            similarity=filters.similarity,
            run_id=context.output.run_id,
            stats=context.stats,
        )
        for instruction in self.starter:
            builder.asked.add(instruction.text)
        return builder
