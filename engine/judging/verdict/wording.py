"""Putting a decision into plain sentences."""

from collections.abc import Iterator, Sequence

from ...text.words import first_sentences, last_sentences
from ..judge_results import CandidateInfo, JudgeResults, Outcome
from ..metrics import overall_estimates
from .advice import advice
from .comparisons import Comparison
from .decide import Decision
from .habits import ReviewedReply
from .replies import ReplyKind

_MAX_QUESTION_TOKENS = 25
_MAX_REPLY_TOKENS = 50
_HEADLINES: dict[Outcome, str] = {
    "better": "{name} is better than {opponent}.",
    "worse": "{name} is worse than {opponent}.",
    "mixed": "{name} is no clear improvement on {opponent}.",
    "no_difference": "Between {name} and {opponent}, no difference can be shown.",
    "unmeasured": (
        "Between {name} and {opponent}, no difference can be shown, as too little was measured."
    ),
}
_NARROW_LEAD = "{name} is ahead of {opponent} in only one respect."
_ASKED: dict[ReplyKind, str] = {
    "cue": "cues of real lines",
    "question": "test questions",
    "playtest": "playtest turns",
}
_ON_UNSEEN: dict[Outcome, str] = {
    "better": "it is ahead",
    "worse": "it is behind",
    "mixed": "the results are mixed",
    "no_difference": "the two cannot be told apart",
    "unmeasured": "too little was measured",
}


def verdict_sentences(
    results: JudgeResults, info: CandidateInfo, decision: Decision, on_unseen: Decision | None
) -> Iterator[str]:
    """Yield the outcome, its grounds, how sure it is, the worst habit, and what to try next."""
    why_not_enough = None if decision.has_setback else decision.why_lead_is_not_enough
    headline = _NARROW_LEAD if why_not_enough else _HEADLINES[decision.outcome]
    yield headline.format(name=info.name, opponent=_opponent(results, info))
    if results.partial:
        yield "The judging stopped early, so this may change."
    yield from _reservations(decision)
    yield from _grounds(decision, why_not_enough)
    if on_unseen:
        yield f"On the characters that were kept out of training, {_ON_UNSEEN[on_unseen.outcome]}."
    yield from _left_out(results, info, decision)
    yield from _worst_habit(decision)
    yield f"Try next: {advice(results, info, decision)}."


def _opponent(results: JudgeResults, info: CandidateInfo) -> str:
    bases = {each.name: each.source for each in results.candidates if each.role == "base"}
    is_own_base = info.role == "student" and bases.get(info.opponent or "") == info.source
    return f"its prompted base ({info.opponent})" if is_own_base else f"{info.opponent}"


def _reservations(decision: Decision) -> Iterator[str]:
    for count in decision.counts_often_missing():
        yield (
            f"It has no reply to {count.missing:,} of {count.given + count.missing:,} "
            f"{_ASKED[count.kind]}, so the rest may flatter it."
        )
    if replies := decision.replies_often_saying_nothing():
        kind = "" if replies is decision.replies else f" to {_ASKED[replies[0].reply.kind]}"
        yield (
            f"{sum(reply.says_nothing for reply in replies):,} of {len(replies):,} replies{kind} "
            "are no answer: empty, a word or two, an echo, a stock reply, a loop or a recited line."
        )
    elif decision.is_beside_the_point:
        yield "Its replies cannot be shown to fit what was said to it."


def _grounds(decision: Decision, why_not_enough: str | None) -> Iterator[str]:
    for side in ("ahead", "behind"):
        if comparisons := decision.on_side(side):
            yield f"It is {side} in {_listing([_with_figures(each) for each in comparisons])}."
    if why_not_enough:
        yield why_not_enough
    level = decision.on_side("level")
    if level:
        yield f"The two cannot be told apart in {_listing([each.skill for each in level])}."
    if not decision.comparisons:
        return
    evidence = f"{_replies_given(decision):,} replies"
    if len(level) == len(decision.comparisons):
        yield f"This rests on {evidence}; with more, a small difference might still show."
    else:
        yield (
            f"This rests on {evidence}. Between equal models, luck would show a gap on any of "
            "these measures less than one time in twenty."
        )


def _replies_given(decision: Decision) -> int:
    return sum(count.given for count in decision.counts)


def _with_figures(comparison: Comparison) -> str:
    figures = f"{comparison.own:.2f} against {abs(comparison.opponents):.2f}"
    return f"{comparison.skill} ({comparison.metric} {figures})"


def _left_out(results: JudgeResults, info: CandidateInfo, decision: Decision) -> Iterator[str]:
    """Name the measures that a reader would expect, and that the verdict does not rest on."""
    if not decision.has_likeness and (reason := _why_no_likeness(results, info)):
        yield f"It was not compared with real lines: {reason}."
    if results.judge and results.judge.standing != "passed":
        has_failed = results.judge.standing == "chance"
        reason = "it failed its own checks" if has_failed else "it had too few checks"
        yield f"The LLM judge is set aside, since {reason}."
    if unproven := [rater.evaluation for rater in results.raters if rater.standing != "passed"]:
        yield f"Set aside, since their rater did not pass its check: {_listing(unproven)}."
    rouge_gaps = overall_estimates(results.differences, decision.split, ("avg", "other"))
    has_rouge_gain = any(gap.above(0) for gap in rouge_gaps if gap.candidate == info.name)
    if has_rouge_gain and decision.outcome != "better":
        yield "Its higher ROUGE-L does not count: it only shares more words with the test answers."


def _why_no_likeness(results: JudgeResults, info: CandidateInfo) -> str | None:
    """Return the reason that is most particular to this candidate."""
    entries = [
        entry
        for entry in results.unmeasured
        if entry.candidate in (info.name, None) and entry.metric in ("tell_apart", None)
    ]
    entries.sort(key=lambda entry: (entry.candidate is None, entry.metric is None))
    return entries[0].reason if entries else None


def _worst_habit(decision: Decision) -> Iterator[str]:
    worst = decision.worst_habit()
    if worst:
        habit, replies = worst
        share = f"{len(replies):,} of {len(decision.replies):,} replies"
        if len(decision.replies) < _replies_given(decision):
            share += " drawn at random"
        yield f"Its worst habit is that it {habit.description}, in {share}."
        yield _example(replies)
    elif decision.replies:
        yield "No bad habit was found in its replies."


def _example(replies: Sequence[ReviewedReply]) -> str:
    """Quote the shortest reply, which is the likeliest to be shown whole."""
    shown = min(replies, key=lambda each: len(each.reply.text)).reply
    text = first_sentences(" ".join(shown.text.split()), _MAX_REPLY_TOKENS)
    question = last_sentences(" ".join(shown.question.split()), _MAX_QUESTION_TOKENS)
    where = " in a playtest" if shown.kind == "playtest" else ""
    return f"For example, to “{question}”{where} it replied: “{text}”"


def _listing(items: Sequence[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
