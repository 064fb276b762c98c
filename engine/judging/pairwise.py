"""Having the LLM judge compare the candidates' replies, in pairs or in one list."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...schemas.judge import JudgeSpec
from ...schemas.models import ModelSpec
from ...schemas.records import Character
from ..execution.shard import ShardContext
from ..hashing import uniform_hash
from ..store.storage.storage_path import StoragePath
from ..store.tables import read_part, to_arrow, write_part
from ..templates import Prompts
from .gather import ScoringTask, gather_scores
from .judge_checks import LinePair, line_pairs
from .llm_judge import JudgeVerdict, LLMJudge
from .questions import HeldOutQuestion, read_questions
from .scores import BOTH_ORDERS, TIE, Score

_PARTITION = "judge.verdicts"
_IDENTICAL_REPLIES = "the replies are identical, so the judge was not asked"
_EMPTY_REPLY = "an empty reply loses, so the judge was not asked"


@dataclass(frozen=True, kw_only=True)
class JudgeConfig:
    """The settings that all the comparison shards of a job share."""

    model: ModelSpec
    spec: JudgeSpec
    prompts: Prompts
    seed: int
    opponents: dict[str, str | None]
    """Every candidate that the judge may see, with the one that it is compared with."""


@dataclass(frozen=True, kw_only=True)
class ComparisonShard:
    """The shard in which the judge compares the replies for one character, and is itself checked.

    A pair is shown in both orders, to cancel the judge's position bias.
    """

    config: JudgeConfig
    character: Character
    sample_ids: list[str]
    reversed_lists: int
    """How many of its first questions are, in `list` mode, shown again in reverse."""
    line_checks: int
    """How many of the character's own lines the judge is asked to recognise."""
    answer_parts: list[StoragePath]
    part: StoragePath

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The judge."""
        return [self.config.model]

    @property
    def size(self) -> int:
        """The number of verdicts, if every candidate answers every question."""
        checks = len(BOTH_ORDERS) * self.line_checks
        if self.config.spec.mode == "list":
            return len(self.sample_ids) + self.reversed_lists + checks
        pairs = [opponent for opponent in self.config.opponents.values() if opponent]
        return len(BOTH_ORDERS) * len(pairs) * len(self.sample_ids) + checks

    async def run(self, context: ShardContext) -> int:
        """Write the verdicts to `part`. Return how many lists were skipped for lack of a reply."""
        config = self.config
        character_id = self.character.character_id
        judge = LLMJudge(
            teacher=context.teacher(config.model, character_id, _PARTITION),
            prompts=config.prompts,
            criteria=config.spec.criteria,
            character=self.character,
            stats=context.stats,
        )
        tasks: list[ScoringTask] = [
            partial(self._check_own_line, judge, pair, order)
            for pair in line_pairs(context.output, self.character, self.line_checks, config.seed)
            for order in BOTH_ORDERS
        ]
        replies_by_sample = self._read_replies()
        questions = read_questions(context.output, character_id, self.sample_ids)
        skipped = 0
        for index, question in enumerate(questions):
            replies = replies_by_sample.get(question.id, {})
            if config.spec.mode == "pairwise":
                tasks += self._pair_tasks(judge, question, replies)
            elif len(replies) == len(config.opponents):
                orders = BOTH_ORDERS if index < self.reversed_lists else (0,)
                tasks += [
                    partial(self._rank_list, judge, question, replies, order) for order in orders
                ]
            else:
                # A rank among three cannot be averaged with a rank among four.
                skipped += 1
        context.stats.done += self.size - len(tasks)
        rows = await gather_scores(tasks, context.stats)
        write_part(self.part, to_arrow("scores", rows))
        return skipped

    def _read_replies(self) -> dict[str, dict[str, str]]:
        """Return the replies by sample id, and then by candidate."""
        replies: dict[str, dict[str, str]] = {}
        for part in self.answer_parts:
            rows = read_part(part, ["sample_id", "candidate", "reply"])
            for sample_id, candidate, reply in rows.drop_nulls().iter_rows():
                replies.setdefault(sample_id, {})[candidate] = reply
        return replies

    def _pair_tasks(
        self, judge: LLMJudge, question: HeldOutQuestion, replies: dict[str, str]
    ) -> Iterator[ScoringTask]:
        for candidate, opponent in self.config.opponents.items():
            if candidate in replies and opponent in replies:
                pair = {candidate: replies[candidate], opponent: replies[opponent]}
                for order in BOTH_ORDERS:
                    yield partial(self._compare_pair, judge, question, pair, order)

    async def _compare_pair(
        self, judge: LLMJudge, question: HeldOutQuestion, pair: dict[str, str], order: int
    ) -> list[Score]:
        candidate, opponent = pair
        reply = pair[candidate]
        verdict = await _rank_distinct(judge, question, _in_order(list(pair.values()), order))
        if verdict.error:
            win = None
        elif reply == pair[opponent]:
            win = TIE
        else:
            win = float(verdict.ranking[0] == reply)
        row = Score(
            **question.score_columns,
            **self._verdict_columns(verdict, order),
            metric="win",
            candidate=candidate,
            opponent=opponent,
            reply=reply,
            value=win,
        )
        return [row]

    async def _rank_list(
        self, judge: LLMJudge, question: HeldOutQuestion, replies: dict[str, str], order: int
    ) -> list[Score]:
        seed = self.config.seed
        shuffled = sorted(replies.values(), key=lambda text: uniform_hash(seed, question.id, text))
        verdict = await _rank_distinct(judge, question, _in_order(shuffled, order))
        ranks = _fractional_ranks(verdict.ranking, shuffled)
        return [
            Score(
                **question.score_columns,
                **self._verdict_columns(verdict, order),
                metric="rank",
                candidate=candidate,
                reply=reply,
                value=ranks.get(reply),
            )
            for candidate, reply in replies.items()
        ]

    async def _check_own_line(self, judge: LLMJudge, pair: LinePair, order: int) -> list[Score]:
        verdict = await judge.rank(_in_order([pair.own_line, pair.other_line], order))
        row = Score(
            **self._verdict_columns(verdict, order),
            sample_id=pair.line_id,
            character_id=self.character.character_id,
            recipe=None,
            split=None,
            group=pair.line_id,
            metric="own_line",
            reply=pair.own_line,
            value=None if verdict.error else float(verdict.ranking[0] == pair.own_line),
        )
        return [row]

    def _verdict_columns(self, verdict: JudgeVerdict, order: int) -> dict[str, Any]:
        return {
            "dimension": self.config.spec.criteria,
            "judge": self.config.model.model,
            "order": order,
            "error": verdict.error,
            "explanation": verdict.explanation,
        }


def _in_order(replies: list[str], order: int) -> list[str]:
    return replies[::-1] if order else replies


async def _rank_distinct(
    judge: LLMJudge, question: HeldOutQuestion, replies: list[str]
) -> JudgeVerdict:
    """Show the judge each different reply once, if it has a choice. An empty one comes last."""
    distinct = list(dict.fromkeys(replies))
    if len(distinct) == 1:
        return JudgeVerdict(ranking=distinct, explanation=_IDENTICAL_REPLIES)
    spoken = [reply for reply in distinct if reply]
    if len(spoken) == 1:
        return JudgeVerdict(ranking=[*spoken, ""], explanation=_EMPTY_REPLY)
    verdict = await judge.rank(spoken, question.prompt, question.factual_reference)
    if "" in distinct and not verdict.error:
        return replace(verdict, ranking=[*verdict.ranking, ""])
    return verdict


def _fractional_ranks(ranking: Sequence[str], replies: Sequence[str]) -> dict[str, float]:
    """Give each reply its rank from 1. Identical replies share the mean of their ranks."""
    ranks = {}
    ranked_so_far = 0
    for reply in ranking:
        copies = replies.count(reply)
        ranks[reply] = ranked_so_far + (copies + 1) / 2
        ranked_so_far += copies
    return ranks
