"""The shards of likeness: candidates reply to the cues, and then the replies are scored."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from ....schemas.models import ModelSpec
from ....schemas.records import Message
from ...characters.cues import Cue
from ...characters.published import read_all_lines
from ...execution.shard import ShardContext
from ...models.teacher import Rejected
from ...store.output import Output
from ...store.storage.storage_path import StoragePath
from ...store.tables import read_part, to_arrow, write_part
from ...text.words import strip_thoughts, words
from ..candidate_client import CandidateAnswer, CandidateClient
from ..candidate_shard import CandidateShard
from ..gather import gather_scores
from ..scores import CANON, Score
from .scoring import LikenessScorer

_SLOT = "judge.likeness"


def has_logits(source: ModelSpec | dict[str, str]) -> bool:
    """Return whether a candidate's loss on a given line can be computed."""
    return isinstance(source, ModelSpec) and source.kind == "local"


@dataclass(frozen=True, kw_only=True)
class ReplyShard(CandidateShard):
    """The shard in which one candidate replies to one character's cues."""

    system_prompt: str
    cues: Sequence[Cue]

    @property
    def size(self) -> int:
        """The number of replies and losses."""
        return len(self.cues) * (2 if has_logits(self.source) else 1)

    async def run(self, context: ShardContext) -> None:
        """Write a `likeness_reply` row for each cue, and a `line_loss` row if there are logits."""
        if client := self.open_client(context, _SLOT):
            asks = [self._ask, self._measure_loss] if has_logits(self.source) else [self._ask]
            # A cue's two requests stand together, so that the model reads their prompt once.
            tasks = [
                partial(ask, client, cue, prompt)
                for cue in self.cues
                for prompt in [client.prompt(cue.chat(self.system_prompt))]
                for ask in asks
            ]
        else:
            tasks = [partial(self._look_up, cue) for cue in self.cues]
        write_part(self.part, to_arrow("scores", await gather_scores(tasks, context.stats)))

    async def _ask(self, client: CandidateClient, cue: Cue, prompt: list[Message]) -> list[Score]:
        try:
            return [reply_row(cue, self.candidate, await client.answer(prompt))]
        except Rejected as rejected:
            return [self.failure_row(cue.score_columns, "likeness_reply", rejected)]

    async def _look_up(self, cue: Cue) -> list[Score]:
        try:
            return [reply_row(cue, self.candidate, self.look_up(cue.id))]
        except Rejected as rejected:
            return [self.failure_row(cue.score_columns, "likeness_reply", rejected)]

    async def _measure_loss(
        self, client: CandidateClient, cue: Cue, prompt: list[Message]
    ) -> list[Score]:
        real_turn = Message(role="assistant", content=cue.real_line)
        try:
            nats = await client.teacher.loss([*prompt, real_turn])
        except Rejected as rejected:
            return [self.failure_row(cue.score_columns, "line_loss", rejected)]
        bits_a_byte = nats / math.log(2) / len(cue.real_line.encode())
        return [
            Score(
                **cue.score_columns, candidate=self.candidate, metric="line_loss", value=bits_a_byte
            )
        ]


@dataclass(frozen=True, kw_only=True)
class ScoringShard:
    """The shard that scores every candidate's replies to the cues of one work, in one language."""

    works: Sequence[str]
    cues: Sequence[Cue]
    reply_parts: Sequence[StoragePath]
    part: StoragePath

    @property
    def models(self) -> Sequence[ModelSpec]:
        """It needs none."""
        return []

    @property
    def size(self) -> int:
        """It needs no replies."""
        return 0

    async def run(self, context: ShardContext) -> None:
        """Write the rows of `canon`, and of the metrics that need no model."""
        # In a thread, so that the worker goes on answering its driver.
        await asyncio.to_thread(self._write_scores, context.output)

    def _write_scores(self, output: Output) -> None:
        replies: dict[str, dict[str, str]] = defaultdict(dict)
        for part in self.reply_parts:
            answered = read_part(part).filter(pl.col("reply").is_not_null())
            for candidate, cue_id, reply in answered["candidate", "sample_id", "reply"].iter_rows():
                replies[candidate][cue_id] = reply
        rows = [reply_row(cue, CANON, CandidateAnswer(cue.real_line)) for cue in self.cues]
        rows += LikenessScorer(self.cues, read_all_lines(output, *self.works)).score(replies)
        write_part(self.part, to_arrow("scores", rows))


def reply_row(cue: Cue, candidate: str, answer: CandidateAnswer) -> Score:
    """Return the row of `scores` that holds a reply to a cue."""
    return Score(
        **cue.score_columns,
        candidate=candidate,
        metric="likeness_reply",
        reply=answer.text,
        words=len(words(strip_thoughts(answer.text))),
        truncated=answer.truncated,
        explanation=cue.question,
        prompt_tokens=answer.prompt_tokens,
    )
