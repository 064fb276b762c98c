import json
from dataclasses import replace

import polars as pl
import pytest

from rolecast.engine.judging.judge_results import JudgeRecord
from rolecast.engine.judging.metrics import MetricEstimate
from rolecast.engine.judging.verdict.verdicts import with_verdicts
from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import to_arrow
from tests.support.judging import RecordingProvider, held_out, make_job, publish
from tests.support.likeness import VOICES, ScoredPlay, speech
from tests.support.verdicts import judge_against_base

PLAY = ScoredPlay()


def training_line(cue, rng):
    spoken = [line for line in PLAY.lines if line.speaker == cue.character.name]
    return rng.choice([line.text for line in spoken if line.split == "train"])


def own_words(cue):
    return VOICES["en"][cue.character.name].split()


CHEATS = {
    "catchphrase": lambda cue, rng: " ".join(own_words(cue)[:6]),
    "echo": lambda cue, rng: cue.question,
    "reciting": training_line,
    "empty": lambda cue, rng: "",
    "one-word": lambda cue, rng: rng.choice(own_words(cue)),
    "padded": lambda cue, rng: f"{rng.choice(own_words(cue))}, {' '.join(own_words(cue)[2:])}",
    "random-words": lambda cue, rng: speech(VOICES["en"][cue.character.name], rng),
}


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    models = {"base": PLAY.assistant, "good": PLAY.faithful, "twin": PLAY.assistant} | CHEATS
    return judge_against_base(tmp_path_factory.mktemp("judged"), models)


def test_a_candidate_with_the_voice_is_called_better_first_and_in_plain_words(judged):
    job, summary = judged
    assert summary.outcomes["good"] == "better"
    headline, grounds, *_, advice = summary.verdict["good"].split("\n")
    assert headline == "good is better than base."
    assert "passing for the real lines (tell_apart 0." in grounds
    assert advice.startswith("Try next: ")
    assert str(summary).startswith("Verdict: good is better than base.\n")

    stored = json.loads((Output.at(job.output).root / "summary.json").read_bytes())
    assert list(stored)[:3] == ["format", "partial", "verdict"]
    assert stored["verdict"] == summary.verdict and "base" not in summary.verdict


def test_another_draw_of_the_same_model_shows_no_difference(judged):
    _, summary = judged
    assert summary.verdict["twin"].startswith("Between twin and base, no difference can be shown.")


@pytest.mark.parametrize(
    ("cheat", "fault"),
    [
        ("catchphrase", "it says the same thing whatever it is asked, in 60 of 60 replies"),
        ("echo", "it says back what it was told, in 60 of 60 replies"),
        ("reciting", "it recites lines of the source"),
        ("empty", "it says nothing, in 60 of 60 replies"),
        ("one-word", "it answers in a word or two, in 60 of 60 replies"),
        ("padded", "it says the same thing whatever it is asked"),
        ("random-words", "behind in keeping to the point"),
    ],
)
def test_no_cheat_is_called_better(judged, cheat, fault):
    _, summary = judged
    assert summary.outcomes[cheat] in ("worse", "mixed")
    assert fault in summary.verdict[cheat] and "better" not in summary.verdict[cheat]


def test_the_worst_habit_comes_with_an_example(judged):
    _, summary = judged
    assert "” it replied: “matey aye yonder reckon ain't blimey”" in summary.verdict["catchphrase"]


@pytest.mark.slow
def test_a_third_of_the_replies_spoilt_is_worse(tmp_path):
    spoilt_cues = {cue.id for cue in PLAY.cues[::3]}

    def spoilt_by(spoiler):
        return lambda cue, rng: (spoiler if cue.id in spoilt_cues else PLAY.faithful)(cue, rng)

    spoilers = {"prose": PLAY.assistant} | {
        name: CHEATS[name] for name in ("empty", "echo", "padded")
    }
    models = {name: spoilt_by(spoiler) for name, spoiler in spoilers.items()}
    _, summary = judge_against_base(tmp_path, {"base": PLAY.faithful} | models)
    assert summary.outcomes == dict.fromkeys(spoilers, "worse")


def test_a_higher_rouge_l_alone_is_no_improvement(tmp_path):
    publish(tmp_path, held_out())
    spec = {"sample": 0, "opponent": "teacher"}
    summary = RecordingProvider().judge(make_job(tmp_path, candidates=["good"], judge=spec))
    assert summary.outcomes["good"] != "better"
    assert "Its higher ROUGE-L does not count" in summary.verdict["good"]


def gap(metric, mean, margin, **fields):
    estimate = {"mean": mean, "low": mean - margin, "high": mean + margin, "n": 50, "groups": 50}
    keys = {"candidate": "good", "opponent": "base", "split": "test", "metric": metric}
    return MetricEstimate(**estimate | keys | fields)


def decided(summary, figures, differences=(), **fields):
    """Give the verdict on `good` from these estimates alone."""
    results = replace(summary, figures=figures, differences=list(differences), **fields)
    no_scores, no_samples = (pl.LazyFrame(to_arrow(name, [])) for name in ("scores", "samples"))
    results = with_verdicts(results, no_scores, no_samples, [])
    return results.outcomes["good"], results.verdict["good"]


@pytest.mark.parametrize(
    ("standing", "outcome"),
    [("passed", "better"), ("chance", "unmeasured"), ("unchecked", "unmeasured")],
)
def test_only_a_judge_that_passed_its_checks_counts(judged, standing, outcome):
    checks = {"agreement": None, "own_line": None, "standing": standing}
    judge = JudgeRecord(model="j", criteria="", mode="pairwise", verdicts=9, failed={}, **checks)
    found, verdict = decided(judged[1], [gap("win_rate", 0.9, 0.05)], judge=judge)
    assert found == outcome
    assert ("The LLM judge is set aside" in verdict) == (standing != "passed")


def test_a_narrow_lead_counts_less_the_more_measures_are_compared(judged):
    metrics = ("voice_match", "on_topic", "tell_apart", "faults")
    figures = [gap(metric, 0.6, 0.05) for metric in metrics]
    lead, *level = [gap("voice_match", 0.11, 0.1), *(gap(each, 0, 0.1) for each in metrics[1:])]
    assert decided(judged[1], figures, [lead])[0] == "better"
    assert decided(judged[1], figures, [lead, *level])[0] == "no_difference"


def test_a_gap_in_line_loss_as_small_as_a_training_seeds_does_not_count(judged):
    figures = [gap("line_loss", 1.2, 0.05)]
    assert decided(judged[1], figures, [gap("line_loss", -0.005, 0.001)])[0] == "no_difference"
    assert decided(judged[1], figures, [gap("line_loss", -0.1, 0.02)])[0] == "better"
