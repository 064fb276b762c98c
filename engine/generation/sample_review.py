"""Putting a shard's samples before the reviewing model, and counting the reviews still to come."""

from ...schemas.records import Message, Rejection
from ..filters.review import Reviewer, ReviewInput, first_rejection
from ..models.cost import TYPICAL_SHARE_OF_CAP
from ..recipes.interface import Candidate, Role
from ..shard_stats import ShardStats
from .kept_rows import KeptRow

# For `plan`, it stands in for a passage that is not chosen yet.
_TYPICAL_SOURCE = "word " * 500


class SampleReview:
    """The review of one character's samples, each shown with the source lines that it cites."""

    def __init__(
        self,
        role: Role,
        system_prompt: str,
        reviewers: list[Reviewer],
        settings_digest: str,
        *,
        cites_passages: bool,
    ) -> None:
        self.settings_digest = settings_digest
        """A sample that has passed under the same settings is not reviewed again."""
        self._role = role
        self._system_prompt = system_prompt
        self._reviewers = reviewers
        self._cites_passages = cites_passages
        self._lines = role.index.by_id

    async def check(self, candidate: Candidate | KeptRow, turns: list[Message]) -> Rejection | None:
        """Return the first reviewer's reason to reject an answer, if any has one."""
        return await first_rejection(self._reviewers, self._review_input(candidate, turns))

    def expect(self, candidate: Candidate) -> None:
        """Count, for `plan`, the review of an answer that has not been bought yet."""
        question = Message(role="user", content=candidate.question)
        for reviewer in self._reviewers:
            reviewer.expect_reviews(self._review_input(candidate, [question]))

    def finish(self, shard_stats: ShardStats, unfetched: int) -> ShardStats:
        """Count the reviews of candidates not yet fetched, and return all the reviews' counts."""
        review_stats = ShardStats.of(reviewer.stats for reviewer in self._reviewers)
        unwritten_cap = (shard_stats.all_missing - review_stats.all_missing).output_cap
        typical = ReviewInput(
            self._role.character.language,
            self._system_prompt,
            [],
            _TYPICAL_SOURCE,
            cites_passage=self._cites_passages,
        )
        for reviewer in self._reviewers:
            reviewer.expect_reviews(typical, unfetched, int(unwritten_cap * TYPICAL_SHARE_OF_CAP))
        return ShardStats.of(reviewer.stats for reviewer in self._reviewers)

    def _review_input(self, candidate: Candidate | KeptRow, turns: list[Message]) -> ReviewInput:
        cited = [self._lines[line_id] for line_id in candidate.evidence if line_id in self._lines]
        source = [f"{line.speaker}: {line.text}" if line.speaker else line.text for line in cited]
        scene = [turn["content"] for turn in turns if turn["role"] == "system"]
        return ReviewInput(
            language=self._role.character.language,
            persona="\n".join([self._system_prompt, *scene]),
            turns=[turn for turn in turns if turn["role"] != "system"],
            source="\n".join(source or self._role.typical_lines),
            plain_answer=candidate.plain_answer,
            machine=bool(self._role.character.machine),
            # A scene is made up by design.
            cites_passage=self._cites_passages and bool(cited) and not scene,
        )
