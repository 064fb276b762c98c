"""Putting a decision into plain sentences."""

from collections.abc import Iterator, Sequence

from ...text.words import first_sentences, last_sentences
from ..judge_results import CandidateInfo, JudgeResults, Outcome
from .comparisons import Comparison
from .decide import Decision
from .habits import ReviewedReply

_MAX_QUESTION_TOKENS = 25
_MAX_REPLY_TOKENS = 50
# A rarer habit is named, but is not the first thing to mend.
_MIN_SHARE_TO_MEND = 0.1
_HEADLINES: dict[Outcome, str] = {
    "better": "{name} is better than {opponent}.",
    "worse": "{name} is worse than {opponent}.",
    "mixed": "{name} is no clear improvement on {opponent}.",
    "no_difference": "Between {name} and {opponent}, no difference can be shown.",
    "unmeasured": (
        "Between {name} and {opponent}, no difference can be shown, as too little was measured."
    ),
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
    yield _HEADLINES[decision.outcome].format(name=info.name, opponent=_opponent(results, info))
    if results.partial:
        yield "The judging stopped early, so this may change."
    yield from _reservations(decision)
    yield from _grounds(decision)
    if on_unseen:
        yield f"On the characters that were kept out of training, {_ON_UNSEEN[on_unseen.outcome]}."
    yield from _left_out(results, info, decision)
    yield from _worst_habit(decision)
    yield f"Try next: {_advice(results, decision)}."


def _opponent(results: JudgeResults, info: CandidateInfo) -> str:
    bases = {each.name: each.source for each in results.candidates if each.role == "base"}
    is_own_base = info.role == "student" and bases.get(info.opponent or "") == info.source
    return f"its prompted base, {info.opponent}" if is_own_base else f"{info.opponent}"


def _reservations(decision: Decision) -> Iterator[str]:
    if decision.often_says_nothing:
        yield (
            f"{decision.replies_saying_nothing} of its {len(decision.replies)} replies are no "
            "answer: empty, a word or two, an echo, a stock reply, a loop or a recited line."
        )
    elif decision.is_beside_the_point and decision.outcome == "mixed":
        yield "Its replies cannot be shown to fit what was said to it, as the real lines do."


def _grounds(decision: Decision) -> Iterator[str]:
    for side in ("ahead", "behind"):
        if comparisons := decision.on_side(side):
            yield f"It is {side} in {_listing([_with_figures(each) for each in comparisons])}."
    level = decision.on_side("level")
    if level:
        yield f"The two cannot be told apart in {_listing([each.skill for each in level])}."
    if not decision.comparisons:
        return
    evidence = f"{len(decision.replies):,} replies"
    if len(level) == len(decision.comparisons):
        yield f"This rests on {evidence}; with more, a small difference might still show."
    else:
        yield (
            f"This rests on {evidence}. Between equal models, luck would show a gap on any of "
            "these measures less than one time in twenty."
        )


def _with_figures(comparison: Comparison) -> str:
    figures = f"{comparison.own:.2f} against {abs(comparison.opponents):.2f}"
    return f"{comparison.skill} ({comparison.metric} {figures})"


def _left_out(results: JudgeResults, info: CandidateInfo, decision: Decision) -> Iterator[str]:
    """Name the figures that a reader sees below, and that the verdict does not rest on."""
    if results.judge and results.judge.standing != "passed":
        has_failed = results.judge.standing == "chance"
        reason = "it failed its own checks" if has_failed else "it had too few checks"
        yield f"The LLM judge is set aside, since {reason}."
    if unproven := [rater.evaluation for rater in results.raters if rater.standing != "passed"]:
        yield f"Set aside, since their rater did not pass its check: {_listing(unproven)}."
    has_rouge_gain = any(
        gap.above(0)
        for gap in results.differences
        if (gap.candidate, gap.metric) == (info.name, "avg")
    )
    if has_rouge_gain and decision.outcome != "better":
        yield "Its higher ROUGE-L does not count: that is likeness to the teacher's wording."


def _worst_habit(decision: Decision) -> Iterator[str]:
    worst = decision.worst_habit()
    if worst:
        habit, replies = worst
        share = f"{len(replies):,} of {len(decision.replies):,} replies"
        yield f"Its worst habit is that it {habit.description}, in {share}."
        yield _example(replies)
    elif decision.replies:
        yield "No bad habit was found in its replies."


def _example(replies: Sequence[ReviewedReply]) -> str:
    """Quote the shortest reply, which is the likeliest to be shown whole."""
    shown = min(replies, key=lambda each: (each.reply.question is None, len(each.reply.text))).reply
    text = first_sentences(" ".join(shown.text.split()), _MAX_REPLY_TOKENS)
    if shown.question is None:
        return f"For example, in a playtest: “{text}”"
    question = last_sentences(" ".join(shown.question.split()), _MAX_QUESTION_TOKENS)
    return f"For example, to “{question}” it replied: “{text}”"


def _advice(results: JudgeResults, decision: Decision) -> str:
    worst = decision.worst_habit()
    if worst and len(worst[1]) >= _MIN_SHARE_TO_MEND * len(decision.replies):
        return worst[0].advice
    measured = {comparison.metric for comparison in decision.comparisons}
    if "tell_apart" not in measured:
        return "judge on real lines, which takes a longer source and `splits.canon` above 0"
    behind = {comparison.metric for comparison in decision.on_side("behind")}
    if decision.is_beside_the_point or "on_topic" in behind:
        return "add samples that answer a question, from the `chats` and `role_gpt` recipes"
    if decision.outcome != "better":
        return "train on the character's own lines with the `scenes` recipe, and on more samples"
    if not results.playtests:
        return "see how it holds up in a long chat, with `judge.playtest`"
    return "talk to it with `rolecast chat`"


def _listing(items: Sequence[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
