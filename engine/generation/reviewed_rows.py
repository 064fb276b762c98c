"""A shard's rows that the user has decided on, whatever settings they were made under.

Each run makes them afresh from the row as it was made and from the decision, and writes them as
provisional rows. So taking a decision back leaves no trace.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product

from ...schemas.filters import Filters
from ...schemas.records import Message, Rejection, Sample
from ..filters.chain import FilterChain
from ..filters.screen import ConversationScreen
from ..history.run_counts import ShardName
from ..review.decisions import Decision
from ..review.marks import as_made, has_new_question, with_decision
from ..store.output import Output
from ..store.storage.storage_path import StoragePath
from .cited_sources import CitedSources
from .exclusions import EXCLUDED, REJECTED_IN_REVIEW
from .kept_rows import KeptRow, KeptRows, read_kept
from .sample_builder import SampleBuilder


@dataclass(frozen=True)
class ReviewedRows:
    """The rows as they were made, one for each decision whose row was found."""

    stored: KeptRows = field(default_factory=KeptRows)
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    filters: Filters = field(default_factory=Filters)

    @classmethod
    def find(
        cls,
        decisions: Mapping[str, Decision],
        filters: Filters,
        output: Output,
        shard: ShardName,
        own: StoragePath,
    ) -> "ReviewedRows":
        """Look in the shard's `own` file, and then in those of its other settings."""
        found: dict[str, KeptRow] = {}
        line_texts: dict[str, str] = {}
        for path in _files_of(output, shard, own) if decisions else ():
            kept = read_kept(path, with_provisional=True)
            rows = [as_made(row) for row in kept.rows if row.id in decisions]
            # Several attempts may have given one text, and so one id.
            for row in sorted(rows, key=lambda row: (bool(row.reason), not row.current)):
                found.setdefault(row.id, row)
            line_texts = {**kept.line_texts, **line_texts}
            if len(found) == len(decisions):
                break
        applied = {sample_id: decisions[sample_id] for sample_id in found}
        return cls(KeptRows(list(found.values()), line_texts), applied, filters)

    def decided(self, builder: SampleBuilder, sources: CitedSources) -> Iterator[KeptRow]:
        """Yield the rows as they are to be published.

        The user's word overrules every filter but those for secrets, the blocklist and blanks.
        """
        rules = FilterChain(self.filters, written_by_model=False)
        screen = replace(builder.screen, filters=rules, greeting_filters=None)
        for made in self.stored.rows:
            decision = self.decisions[made.id]
            if decision.action == "reject" and made.reason:
                # It is out already, and must not bar its question for the retry that passed.
                continue
            evidence = sources.evidence_today(made)
            today = builder.brought_up_to_date(made, evidence or made.evidence)
            source_gone = evidence is None or not sources.has_lore_of(made)
            if evidence is None and "unseen" not in (made.split, today.split):
                # Without its lines, today's split of it is only a draw.
                today = replace(today, split=made.split)
            row = with_decision(today, decision, source_gone=source_gone)
            if decision.action == "reject":
                rejection = REJECTED_IN_REVIEW
            elif row.id in builder.exclude:
                rejection = EXCLUDED
            else:
                rejection = _moved(made, today) or find_blank(made, row) or screen.check(row.turns)
            yield replace(
                row,
                split=made.split,
                references=standing_references(made, row, row.turns, screen),
                own_question=made.question,
                reason=None,
                detail=None,
                reply_hash=None,
                provisional=True,
                current_reason=rejection.reason if rejection else None,
                current_detail=rejection.detail if rejection else None,
            )


def find_blank(made: Sample, row: Sample) -> Rejection | None:
    """Reject a row that lacks its question or reply, as a reject or an edit by hand may."""
    turns = row.messages[1:]
    has_lost_question = made.messages[1:-1] and not turns[:-1]
    is_whole = turns and turns[-1]["role"] == "assistant" and not has_lost_question
    if is_whole and all(turn["content"].strip() for turn in turns[-2:]):
        return None
    return Rejection("empty", "it lacks a question or a reply")


def standing_references(
    made: Sample, row: Sample, turns: list[Message], screen: ConversationScreen
) -> list[str]:
    """Return the references that still answer a row's question, and that break no rule.

    One that breaks a rule goes alone, since the user chose only the reply.
    """
    if has_new_question(made, row):
        return []
    return [
        text
        for text in row.references
        if not screen.check([*turns[:-1], Message(role="assistant", content=text)])
    ]


def _files_of(output: Output, shard: ShardName, own: StoragePath) -> Iterator[StoragePath]:
    yield own
    character_id, recipe = shard
    retired = sorted((output.root / "retired-kept").glob("*"), reverse=True)
    # The first output format's rows wait one folder deeper until a shard takes them.
    for kept, folder in product(
        (output.kept, *retired), (character_id, f"format-1/{character_id}")
    ):
        for path in sorted((kept / folder).glob("*.parquet")):
            if path != own and path.name.rsplit(".", 2)[0] == recipe:
                yield path


def _moved(made: KeptRow, today: KeptRow) -> Rejection | None:
    if made.split == today.split:
        return None
    detail = f"it was reviewed in {made.split}, and would now belong to {today.split}"
    return Rejection("test_leak", detail)
