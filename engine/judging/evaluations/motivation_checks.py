"""Checking the teacher's questions on motives: knowing the scene must help to answer them.

The judge answers each question twice, as one who has read the scene and as a stranger. A wrong key
fails the first, and a question that gives its answer away lets the second do as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ....schemas.models import ModelSpec
from ...characters.passages import Passage
from ...execution.shard import ShardContext
from ...models.teacher import Rejected, Teacher
from ...store.storage.storage_path import StoragePath
from ...store.tables import to_arrow, write_part
from ...text.words import replace_whole_words
from ..gather import gather_scores
from ..scores import TIE, Score
from .eval_items import EvalItem, choice_shape
from .motivation import MotivationShard
from .rater_checks import check_row, unusable_check

_PARTITION = "judge.motivation"
_MAX_TOKENS = 64


@dataclass(frozen=True, kw_only=True)
class MotivationCheckShard:
    """The shard in which the judge answers some of the questions that `source` wrote."""

    source: MotivationShard
    items: list[EvalItem]
    model: ModelSpec
    part: StoragePath

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The judge."""
        return [self.model]

    @property
    def size(self) -> int:
        """The number of questions."""
        return len(self.items)

    async def run(self, context: ShardContext) -> None:
        """Write a `rater_check` row to `part` for each question."""
        judge = context.teacher(self.model, self.source.character.id, _PARTITION)
        scenes = {scene.name: scene for scene in self.source.choose_scenes(context)}
        tasks = [partial(self._check, judge, item, scenes[item.group]) for item in self.items]
        write_part(self.part, to_arrow("scores", await gather_scores(tasks, context.stats)))

    async def _check(self, judge: Teacher, item: EvalItem, scene: Passage) -> list[Score]:
        character = self.source.character
        row = partial(
            check_row, "motivation", character, f"{character.id}.{item.group}", self.model
        )
        [question] = item.questions
        try:
            informed = await self._choose(judge, item, question, scene.text)
            stranger = await self._choose(judge, item, self._without_names(question, scene), None)
        except Rejected as rejected:
            return [row(**unusable_check(rejected))]
        right = item.correct_letter
        is_tie = (informed == right) == (stranger == right)
        explanation = f"Right: {right}. With the scene: {informed}. Without: {stranger}."
        return [row(value=TIE if is_tie else float(informed == right), explanation=explanation)]

    async def _choose(
        self, judge: Teacher, item: EvalItem, question: str, scene: str | None
    ) -> str:
        messages = self.source.character.messages(
            "motivation_check", scene=scene, question=question
        )
        choice = await judge.ask_json(messages, choice_shape(item.letters), max_tokens=_MAX_TOKENS)
        return dict(choice)["answer"]

    def _without_names(self, question: str, scene: Passage) -> str:
        """Hide who is who, since a model that knows a famous work is no stranger to it."""
        profile = self.source.character.profile
        question = replace_whole_words(question, [profile.name, *profile.aliases], "X")
        others = dict.fromkeys(line.speaker for line in scene.lines if line.speaker)
        for number, name in enumerate(others, 1):
            question = replace_whole_words(question, [name], f"Y{number}")
        return question
