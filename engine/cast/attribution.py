"""Speaker attribution: asking the teacher who speaks the quotations that the rules cannot place."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from ...schemas.job import Job
from ...schemas.models import ModelSpec
from ...schemas.records import Line, Rejection
from ...schemas.sampling import Sampling
from ..execution.concurrent import map_concurrently
from ..execution.shard import ShardContext, ShardResult
from ..hashing import digest
from ..models.backend import ReplyUnavailable
from ..models.request_size import gets_small_requests
from ..models.teacher import Rejected
from ..sources.read import ParsedSources
from ..store.output import Output
from ..store.shared_file import SharedFile
from ..templates import Prompts
from ..text.names import name_key
from ..text.words import CJK, estimate_tokens
from .excerpts import Excerpt, build_excerpts

PARTITION = "attribution"
_MAX_QUOTATIONS_PER_REQUEST = 10
_TOKENS_PER_ANSWER = 40
_TEMPLATE_TOKENS = 600
_MAX_CONCURRENT_REQUESTS = 64
# The first attempt takes the likeliest answer. The second has to differ, so it is sampled.
_SAMPLING_BY_ATTEMPT = (Sampling(temperature=0), None)

_UNKNOWN_SPEAKER = re.compile(
    r"unknown|none|null|n/?a|nobody|no one|未知|不详|不詳|无|無", re.IGNORECASE
)
# This starts with a pronoun or an article, or is too short or too long for a name.
_NOT_A_NAME = re.compile(
    r"(?:s?he|it|they|we|you|i|his|her|their|my|an?|the|some(?:one|body)|all|both)\b.*"
    r"|[他她它我你].*|.?|.{49,}",
    re.IGNORECASE | re.DOTALL,
)
_MAX_CJK_NAME_CHARS = 6

AttributedSpeakers = dict[str, str]
"""The names of quotations' speakers, by line id."""


class SpeakerAnswer(BaseModel):
    """The teacher's answer for one numbered quotation."""

    number: int
    speaker: str


@dataclass(frozen=True)
class AttributionShard:
    """A shard that asks the teacher who speaks the unknown quotations of one work."""

    work: str
    excerpts: SharedFile[Excerpt]
    known_speakers: dict[str, str]
    """The work's speakers, by `name_key`."""
    model: ModelSpec
    prompts: Prompts
    size: int
    max_quotations: int
    """The most quotations that one request asks about."""

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The models that this shard sends requests to."""
        return [self.model]

    async def run(self, context: ShardContext) -> AttributedSpeakers:
        """Ask about every excerpt. Quotations that stay unknown or lack a reply are left out."""
        speakers: AttributedSpeakers = {}

        async def attribute(excerpt: Excerpt) -> None:
            try:
                speakers.update(await self._ask_teacher(context, excerpt))
            except ReplyUnavailable:
                return
            context.stats.done += 1

        await map_concurrently(attribute, self.excerpts.read(), limit=_MAX_CONCURRENT_REQUESTS)
        return speakers

    async def _ask_teacher(self, context: ShardContext, excerpt: Excerpt) -> AttributedSpeakers:
        max_quotations = self.max_quotations
        max_tokens = _TOKENS_PER_ANSWER * (len(excerpt.line_ids) + 1)
        speaker_list_tokens = estimate_tokens(", ".join(excerpt.speakers))
        for attempt, sampling in enumerate(_SAMPLING_BY_ATTEMPT):
            teacher = context.teacher(self.model, _journal_owner(self.work), PARTITION, sampling)
            passage_tokens = teacher.room(max_tokens) - _TEMPLATE_TOKENS - speaker_list_tokens
            passage = excerpt.passage(passage_tokens)
            messages = self.prompts.messages(
                "attribution",
                excerpt.language,
                work=self.work,
                speakers=excerpt.speakers,
                passage=passage,
                count=len(excerpt.line_ids),
                several=max_quotations > 1,
            )
            try:
                answers = await teacher.ask_list(
                    messages,
                    SpeakerAnswer,
                    most=max_quotations,
                    slot=excerpt.slot,
                    attempt=attempt,
                    max_tokens=max_tokens,
                )
                speakers = self._check_answers(answers, excerpt.line_ids, "\n".join(passage))
            except Rejected as rejected:
                context.stats.rejected += 1
                context.stats.fail(PARTITION, rejected.rejection, rejected.text)
                if rejected.final:
                    break
            else:
                context.stats.passed[PARTITION] += 1
                return speakers
        return {}

    def _check_answers(
        self, answers: list[SpeakerAnswer], line_ids: list[str], passage: str
    ) -> AttributedSpeakers:
        """Keep the names that the book supports, for the quotations that got just one answer.

        Raises `Rejected` if no answer is such a name or "unknown".
        """
        # None stands for the answer "unknown".
        names_by_line: dict[str, set[str | None]] = defaultdict(set)
        for answer in answers:
            if not 1 <= answer.number <= len(line_ids):
                continue
            known_name = self.known_speakers.get(name_key(answer.speaker))
            name = known_name or _name_in_passage(answer.speaker, passage)
            if name or _UNKNOWN_SPEAKER.fullmatch(answer.speaker.rstrip(".。")):
                names_by_line[line_ids[answer.number - 1]].add(name)
        if not names_by_line:
            text = ", ".join(f"{answer.number} {answer.speaker}" for answer in answers)
            raise Rejected(Rejection("malformed", "names no one in the passage"), text)
        speakers: AttributedSpeakers = {}
        for line_id, (name, *other_names) in names_by_line.items():
            if name and not other_names:
                speakers[line_id] = name
        return speakers


def attribution_shards(
    job: Job, sources: ParsedSources, output: Output, prompts: Prompts
) -> list[AttributionShard]:
    """Build a shard for each work that has unknown quotations, if the job asks for attribution."""
    if job.cast.attribution != "teacher" or not sources.quotations:
        return []
    model = job.required_teacher
    lines_by_work: dict[str, list[Line]] = defaultdict(list)
    for line in sources.lines:
        lines_by_work[line.work].append(line)
    shards = []
    for work, lines in lines_by_work.items():
        if not any(line.line_id in sources.quotations for line in lines):
            continue
        # A small model loses count in a list.
        is_small = gets_small_requests(model, output.journal / _journal_owner(work) / PARTITION)
        max_quotations = 1 if is_small else _MAX_QUOTATIONS_PER_REQUEST
        work_excerpts = build_excerpts(lines, sources.quotations, max_quotations)
        shard = AttributionShard(
            work=work,
            excerpts=SharedFile.of(output, Excerpt, work_excerpts),
            known_speakers={name_key(line.speaker): line.speaker for line in lines if line.speaker},
            model=model,
            prompts=prompts,
            size=len(work_excerpts),
            max_quotations=max_quotations,
        )
        shards.append(shard)
    return shards


def apply_attribution(
    sources: ParsedSources, results: Iterable[ShardResult[AttributedSpeakers]]
) -> ParsedSources:
    """Turn the attributed quotations into speeches, which keep their line ids."""
    speakers: AttributedSpeakers = {}
    for result in results:
        speakers.update(result.value or {})
    if not speakers:
        return sources
    lines = []
    for line in sources.lines:
        if line.line_id in speakers:
            quotation = sources.quotations[line.line_id]
            line = replace(line, speaker=speakers[line.line_id], text=quotation)
        lines.append(line)
    still_unknown = {
        line_id: text for line_id, text in sources.quotations.items() if line_id not in speakers
    }
    return replace(sources, lines=lines, quotations=still_unknown)


def _journal_owner(work: str) -> str:
    return f"work-{digest(work)}"


def _name_in_passage(answer: str, passage: str) -> str | None:
    """Return the answer without an article or a full stop, if it is a name in the passage."""
    name = re.sub(r"^[Tt]he ", "", answer.strip(" .。"))
    if _NOT_A_NAME.fullmatch(name) or _UNKNOWN_SPEAKER.fullmatch(name) or not name[0].isalpha():
        return None
    if re.match(f"[{CJK}]", name):
        is_name = len(name) <= _MAX_CJK_NAME_CHARS and name.isalpha() and name in passage
    else:
        is_name = name[0].isupper() and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", passage)
    return name if is_name else None
