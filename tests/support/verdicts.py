"""Judging scripted candidates on the made-up play, to read their verdicts."""

from random import Random

from rolecast.schemas.requests import Reply
from tests.support.fake_provider import unused_url
from tests.support.judging import RecordingProvider, for_training, make_job
from tests.support.likeness import ScoredPlay, publish_play


def judge_against_base(folder, models, judge=None, files=None, **keys):
    """Judge models, each a function of a cue and a `Random`. One of them is named `base`.

    In a playtest the cue is None. `files` are further candidates. Returns the job and the summary.
    """
    scored = ScoredPlay()
    publish_play(folder, for_training(), scored.lines)
    cues = {(cue.character.name, cue.question): cue for cue in scored.cues}

    def reply(name, request):
        system, *_, question = (turn["content"] for turn in request.messages)
        cue = cues.get(("Ada" if "Ada" in system else "Bo", question))
        return Reply(models[name](cue, Random(f"{name} {system} {question}")))

    spec = {"sample": 0, "include_teacher": False, "opponent": "base"} | (judge or {})
    served = {name: {"model": name, "base_url": unused_url()} for name in models}
    job = make_job(folder, judge=spec | {"candidates": served | (files or {})}, **keys)
    return job, RecordingProvider(reply).judge(job)
