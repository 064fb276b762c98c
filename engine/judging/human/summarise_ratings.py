"""Computing `ratings.json` from the raters' answers, and reading it back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import orjson
import polars as pl

from ....schemas.errors import BadInput
from ...hashing import digest
from ...progress import log
from ...store.output import Output
from ...store.own_files import OwnFile
from ...store.versioned import read_versioned
from ..intervals import MeanEstimate, estimate_mean
from ..scores import TIE, UNIT_SCALE
from ..summarise import read_summary
from .ratings import AUDIT_QUESTIONS, AuditShare, HumanWinRate, RaterAgreement, Ratings
from .read_sheets import RaterAnswer
from .sheet_keys import FORMAT_VERSION, QUESTIONS, SheetItem
from .sheet_tasks import JudgedReplies

_RATINGS_FILE = OwnFile("ratings.json", rb'\{\s*"format":\s*\d+,\s*"raters":\s*\{')


@dataclass(frozen=True)
class _RatedItem:
    """All raters' answers to one question on one item."""

    item: SheetItem
    values: list[float]


@dataclass(frozen=True)
class _PairedAnswers:
    """The answers on one item that are compared for agreement, two at a time."""

    item: SheetItem
    pairs: list[tuple[float, float]]


def summarise_ratings(output: Output, answers: Sequence[RaterAnswer]) -> Ratings:
    """Write `ratings.json`. An item counts once, with the mean of its raters."""
    filled = [answer for answer in answers if answer.value is not None]
    if not filled:
        raise BadInput("the sheets hold no answers yet; fill in their yellow cells, and save them")
    audited = _group_by_question(filled)
    comparisons = audited.pop("better", [])

    warnings = []
    notes = []
    weights = {}
    standing = comparisons
    summary = read_summary(output)
    if comparisons and summary:
        outdated = _add_later_verdicts(output, comparisons)
        withdrawn = {
            item.id for item in outdated if summary.weights.keys() & {item.candidate, item.opponent}
        }
        standing = [rated for rated in comparisons if rated.item.id not in withdrawn]
        if withdrawn:
            notes.append(
                f"{len(withdrawn)} rated pairs of a student are withdrawn from the wins, since "
                "`judge` has scored other replies in their place."
            )
        if others := len(outdated) - len(withdrawn):
            warnings.append(
                f"{others} of the {len(comparisons)} rated pairs are not among the replies that "
                "`judge` last scored. They count as they were shown, under the candidates' names "
                "at the time."
            )
        names = {rated.item.candidate for rated in comparisons}
        names |= {rated.item.opponent for rated in comparisons}
        weights = {name: value for name, value in summary.weights.items() if name in names}

    # Everyone calls identical replies a tie, which says nothing of how they agree.
    distinct = [rated for rated in comparisons if not rated.item.identical]
    ratings = Ratings(
        raters=_count_raters(filled),
        answered=len(filled),
        blank=len(answers) - len(filled),
        wins=list(_win_rates(standing)),
        audit=list(_audit_shares(audited | {"all": _all_three_yes(filled)})),
        agreement=[
            *_agreement_among_people({"better": distinct} | audited),
            *_agreement_with_judges(distinct),
        ],
        warnings=warnings,
        weights=weights,
        notes=notes,
    )
    path = output.root / _RATINGS_FILE.writable_path(output)
    path.write_atomic(orjson.dumps(ratings, option=orjson.OPT_INDENT_2))
    if path.name != _RATINGS_FILE.name:
        log(f"The ratings are in {path}, since {_RATINGS_FILE.name} there is not rolecast's.")
    return ratings


def read_ratings(output: Output) -> Ratings | None:
    """Return what `rolecast ratings` last wrote, or None if it has not been run."""
    path = _RATINGS_FILE.find(output)
    if path is None:
        return None
    if_damaged = "the file is damaged; run `rolecast ratings` again"
    return read_versioned(output.root / path, Ratings, FORMAT_VERSION, if_damaged=if_damaged)


def krippendorff_alpha(units: Iterable[Sequence[float]]) -> float | None:
    """Compute nominal alpha over units of two or more answers: 1 is agreement, and 0 chance.

    It is undefined, and None, if all the answers are the same.
    """
    totals: Counter[float] = Counter()
    observed = 0.0
    for unit in units:
        totals.update(unit)
        observed += _count_unequal_pairs(Counter(unit)) / (len(unit) - 1)
    expected = _count_unequal_pairs(totals)
    if not expected:
        return None
    return 1 - (totals.total() - 1) * observed / expected


def _count_unequal_pairs(counts: Counter[float]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())


def _count_raters(answers: Iterable[RaterAnswer]) -> dict[str, int]:
    raters = {(answer.row.kind, answer.rater) for answer in answers}
    return dict(sorted(Counter(kind for kind, _ in raters).items()))


def _group_by_question(answers: Iterable[RaterAnswer]) -> dict[str, list[_RatedItem]]:
    by_question: dict[str, dict[str, _RatedItem]] = defaultdict(dict)
    for answer in sorted(answers, key=lambda answer: (answer.question, answer.row.item.id)):
        item = answer.row.item
        rated = by_question[answer.question].setdefault(item.id, _RatedItem(item, []))
        rated.item.verdicts.update(item.verdicts)
        rated.values.append(answer.value or 0.0)
    return {question: list(by_id.values()) for question, by_id in by_question.items()}


def _all_three_yes(answers: Iterable[RaterAnswer]) -> list[_RatedItem]:
    """Rate each audit row by its worst answer.

    Only rows with every answer count: a lone no would settle a row, and a lone yes would not.
    """
    rows: dict[tuple[str, str], list[RaterAnswer]] = defaultdict(list)
    for answer in answers:
        rows[answer.rater, answer.row.item.id].append(answer)
    worst_answers = [
        replace(row[0], question="all", value=min(answer.value or 0.0 for answer in row))
        for row in rows.values()
        if len(row) == len(QUESTIONS["audit"])
    ]
    return _group_by_question(worst_answers).get("all", [])


def _add_later_verdicts(output: Output, comparisons: Sequence[_RatedItem]) -> list[SheetItem]:
    """Add verdicts given since the sheets were written. Return the pairs that have new replies."""
    items = [rated.item for rated in comparisons]
    judged = JudgedReplies(output, [item.sample_id for item in items])
    outdated = []
    for item in items:
        pair = (item.sample_id, item.candidate or "", item.opponent or "")
        if digest(judged.replies(*pair)) == item.texts:
            item.verdicts.update(judged.verdicts(*pair))
        else:
            outdated.append(item)
    return outdated


def _win_rates(comparisons: Sequence[_RatedItem]) -> Iterator[HumanWinRate]:
    by_pair: dict[tuple[str, str, str], list[_RatedItem]] = defaultdict(list)
    for rated in comparisons:
        item = rated.item
        by_pair[item.split, item.candidate or "", item.opponent or ""].append(rated)
    for (split, candidate, opponent), items in sorted(by_pair.items()):
        yield HumanWinRate(
            split=split, candidate=candidate, opponent=opponent, rate=_estimate_share(items)
        )


def _audit_shares(by_question: dict[str, list[_RatedItem]]) -> Iterator[AuditShare]:
    """Yield the shares over all samples, and then for each recipe if there are several."""
    recipes = sorted({rated.item.recipe for items in by_question.values() for rated in items})
    breakdown = [None, *recipes] if len(recipes) > 1 else [None]
    for recipe in breakdown:
        for question in AUDIT_QUESTIONS:
            items = by_question.get(question, [])
            if recipe is not None:
                items = [rated for rated in items if rated.item.recipe == recipe]
            if items:
                yield AuditShare(recipe, question, _estimate_share(items))


def _agreement_among_people(by_question: dict[str, list[_RatedItem]]) -> Iterator[RaterAgreement]:
    for question, items in by_question.items():
        shared = [rated for rated in items if len(rated.values) > 1]
        if not shared:
            continue
        paired = [
            _PairedAnswers(rated.item, list(combinations(rated.values, 2))) for rated in shared
        ]
        yield RaterAgreement(
            question=question,
            judge=None,
            share=_share_equal(paired),
            decided=_share_equal_without_ties(paired) if question == "better" else None,
            alpha=krippendorff_alpha(rated.values for rated in shared),
        )


def _agreement_with_judges(comparisons: Sequence[_RatedItem]) -> Iterator[RaterAgreement]:
    for judge in sorted({judge for rated in comparisons for judge in rated.item.verdicts}):
        paired = []
        for rated in comparisons:
            if judge in rated.item.verdicts:
                pairs = [(value, rated.item.verdicts[judge]) for value in rated.values]
                paired.append(_PairedAnswers(rated.item, pairs))
        yield RaterAgreement(
            question="better",
            judge=judge,
            share=_share_equal(paired),
            decided=_share_equal_without_ties(paired),
            alpha=krippendorff_alpha(pair for answers in paired for pair in answers.pairs),
        )


def _share_equal(paired: Sequence[_PairedAnswers]) -> MeanEstimate:
    matches = [
        _RatedItem(answers.item, [float(first == second) for first, second in answers.pairs])
        for answers in paired
    ]
    return _estimate_share(matches)


def _share_equal_without_ties(paired: Sequence[_PairedAnswers]) -> MeanEstimate | None:
    decided = []
    for answers in paired:
        pairs = [pair for pair in answers.pairs if TIE not in pair]
        if pairs:
            decided.append(_PairedAnswers(answers.item, pairs))
    return _share_equal(decided) if decided else None


def _estimate_share(items: Sequence[_RatedItem]) -> MeanEstimate:
    rows = {
        "sample_id": [rated.item.id for rated in items],
        "group": [rated.item.group for rated in items],
        "metric": "share",
        "value": [fmean(rated.values) for rated in items],
    }
    return estimate_mean(pl.DataFrame(rows), UNIT_SCALE)
