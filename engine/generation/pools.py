"""The driver's side of the question pools that a recipe's characters share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..execution.shard import RunShards, ShardResult
from ..filters.duplicates import NearDuplicates
from ..recipes.interface import Instruction, QuestionPool
from ..store.shared_file import SharedFile
from .inputs import GenerationInputs
from .pool_shard import PoolShard

_PLACEHOLDER = Instruction("What would you say to a stranger who asked you about this?")


class PoolKey(NamedTuple):
    """A recipe has one pool for each language."""

    recipe: str
    language: str


@dataclass
class PoolState:
    """The questions that one pool has so far, and the latest run of the shard that writes them."""

    starter: list[Instruction]
    questions: SharedFile[Instruction]
    size: int
    shard: PoolShard | None = None
    result: ShardResult[list[Instruction]] | None = None

    @property
    def unfinished(self) -> bool:
        """Whether the latest attempt to grow it lacked replies."""
        return self.result is not None and not self.result.finished

    @property
    def shortfall(self) -> int:
        """The number of questions by which the latest attempt to grow it fell short."""
        return len(self.starter) + self.shard.size - self.size if self.shard else 0

    @property
    def exhausted(self) -> bool:
        """Whether the teacher has no more new questions to give."""
        return self.shortfall > 0 and not self.unfinished


class SharedPools:
    """The pools of all the job's recipes that declare one."""

    def __init__(self, inputs: GenerationInputs) -> None:
        self._inputs = inputs
        self.states: dict[PoolKey, PoolState] = {}
        """The pools that can grow, once they have been asked for."""
        self._from_files = {
            recipe: SharedFile.of(inputs.output, Instruction, self._deduplicated(questions))
            for recipe, questions in inputs.pool_files.items()
        }

    def can_grow(self, recipe: str) -> bool:
        """Return whether the recipe has a pool that the teacher writes."""
        return self._inputs.traits[recipe].pool is not None and recipe not in self._from_files

    def questions(self, key: PoolKey) -> SharedFile[Instruction] | None:
        """Return a pool's questions so far, or None if the recipe has no pool."""
        if self.can_grow(key.recipe):
            return self._state(key).questions
        return self._from_files.get(key.recipe)

    def size(self, key: PoolKey) -> int:
        """Return the number of questions that a pool which can grow has so far."""
        return self._state(key).size

    def awaits_first_question(self, key: PoolKey) -> bool:
        """Return whether a pool is empty only because its first reply is still to be bought."""
        state = self.states.get(key)
        return state is not None and state.size == 0 and state.unfinished

    def questions_or_made_up(self, key: PoolKey, count: int) -> SharedFile[Instruction] | None:
        """Return a pool's questions, or `count` made-up ones if it has none yet."""
        if self.can_grow(key.recipe) and self._state(key).size == 0:
            return self.padded(key, count)
        return self.questions(key)

    def padded(self, key: PoolKey, count: int) -> SharedFile[Instruction]:
        """Return a pool with `count` made-up questions added, for an estimate or a dry run."""
        state = self._state(key)
        models = state.starter or [_PLACEHOLDER]
        made_up = [
            Instruction(f"{models[number % len(models)].text} {number}") for number in range(count)
        ]
        return SharedFile.of(self._inputs.output, Instruction, state.questions.read() + made_up)

    def grow(self, sizes: Mapping[PoolKey, int], run: RunShards) -> bool:
        """Bring each pool to its size, as far as `run` can. Return whether any grew."""
        shards = {}
        for key, size in sizes.items():
            state = self._state(key)
            if size > state.size and not state.exhausted:
                shards[key] = self.shard(key, size - len(state.starter))
        label = ", ".join(dict.fromkeys(shard.step for shard in shards.values())).capitalize()
        results = run(list(shards.values()), label)
        grew = False
        for key, result in zip(shards, results, strict=True):
            state = self.states[key]
            questions = [*state.starter, *(result.value or ())]
            if len(questions) > state.size:
                grew = True
            state.shard = shards[key]
            state.result = result
            state.size = len(questions)
            state.questions = SharedFile.of(self._inputs.output, Instruction, questions)
        return grew

    def shard(self, key: PoolKey, size: int) -> PoolShard:
        """Return the shard that writes a pool's first `size` questions after its starter's."""
        inputs = self._inputs
        options = inputs.recipes[key.recipe]
        return PoolShard(
            recipe=key.recipe,
            step=inputs.pool_step(key.recipe),
            language=key.language,
            starter=self._state(key).starter,
            size=size,
            model=options.helper or options.teacher or inputs.job.required_teacher,
            options=options,
            config=inputs.config,
            settings=inputs.settings_digest(key.recipe, key.language),
            keeps_rows=inputs.keeps_rows,
        )

    def _declared(self, recipe: str) -> QuestionPool:
        pool = self._inputs.traits[recipe].pool
        assert pool
        return pool

    def _state(self, key: PoolKey) -> PoolState:
        if key not in self.states:
            output = self._inputs.output
            read_starter = self._declared(key.recipe).starter
            starter = self._deduplicated(read_starter(output, key.language) if read_starter else [])
            questions = SharedFile.of(output, Instruction, starter)
            self.states[key] = PoolState(starter, questions, len(starter))
        return self.states[key]

    def _deduplicated(self, questions: Iterable[Instruction]) -> list[Instruction]:
        seen = NearDuplicates(self._inputs.job.filters.similarity)
        distinct = []
        for question in questions:
            if not seen.match(question.text):
                seen.add(question.text)
                distinct.append(question)
        return distinct
