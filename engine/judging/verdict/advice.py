"""Choosing the one thing that a verdict tells the user to try next."""

from ..judge_results import CandidateInfo, JudgeResults
from .decide import Decision

# A rarer habit is named, but is not the first thing to mend.
_MIN_SHARE_TO_MEND = 0.1


def advice(results: JudgeResults, info: CandidateInfo, decision: Decision) -> str:
    """Return a clause to follow "Try next:"."""
    if decision.counts_often_missing():
        return "get the missing replies (the warnings say why they failed), and judge again"
    worst = decision.worst_habit()
    if worst and len(worst[1]) >= _MIN_SHARE_TO_MEND * len(decision.replies):
        return worst[0].advice
    behind = {comparison.metric for comparison in decision.on_side("behind")}
    if decision.is_beside_the_point or "on_topic" in behind:
        return "add samples that answer a question, from the `chats` and `role_gpt` recipes"
    if decision.has_likeness and decision.outcome != "better":
        return "train on more samples, above all the character's own lines (the `scenes` recipe)"
    if info.role != "file" and not results.playtests:
        return "see how it holds up in a long chat, with `judge.playtest`"
    if info.role == "student":
        return "talk to it with `rolecast chat`"
    return "read its replies in `rolecast report`"
