import json
from dataclasses import replace
from random import Random

import polars as pl
import pytest

from rolecast.engine.judging.judge_results import JudgeRecord
from rolecast.engine.judging.metrics import MetricEstimate
from rolecast.engine.judging.scores import Score
from rolecast.engine.judging.verdict.comparisons import compare_flaws
from rolecast.engine.judging.verdict.habits import SHORT, ReviewedReply
from rolecast.engine.judging.verdict.replies import JudgedReply, read_replies
from rolecast.engine.judging.verdict.verdicts import with_verdicts
from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import to_arrow
from rolecast.schemas.requests import Reply
from tests.support.judging import RecordingProvider, for_training, held_out, make_job, publish
from tests.support.likeness import VOICES, ScoredPlay, speech, topic_of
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


@pytest.mark.parametrize(("every", "side"), [(10, "level"), (3, "behind")])
def test_replies_as_short_as_a_real_speakers_are_no_flaw(every, side):
    def replies(habits_of):
        columns = {"character_id": "ada", "split": "test", "kind": "cue", "truncated": False}
        columns |= {"question": "", "text": "", "flagged": ()}
        return [
            ReviewedReply(JudgedReply(sample_id=str(n), group=str(n), **columns), habits_of(n))
            for n in range(300)
        ]

    terse = replies(lambda number: [] if number % every else [SHORT])
    [comparison] = compare_flaws(terse, replies(lambda number: []), "test")
    assert comparison.side(1) == side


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
    metrics = ("on_topic", "voice_match", "tell_apart", "faults")
    figures = [gap(metric, 0.6, 0.05) for metric in metrics]
    lead, *level = [gap("on_topic", 0.11, 0.1), *(gap(each, 0, 0.1) for each in metrics[1:])]
    assert decided(judged[1], figures, [lead])[0] == "better"
    assert decided(judged[1], figures, [lead, *level])[0] == "no_difference"


def test_a_gap_in_line_loss_as_small_as_a_training_seeds_does_not_count(judged):
    figures = [gap("line_loss", 1.2, 0.05)]
    assert decided(judged[1], figures, [gap("line_loss", -0.005, 0.001)])[0] == "no_difference"
    assert decided(judged[1], figures, [gap("line_loss", -0.1, 0.02)])[0] == "mixed"


@pytest.mark.parametrize(("metric", "lead"), [("line_loss", -0.2), ("voice_match", 0.2)])
def test_a_lead_that_a_bad_model_can_have_needs_another_beside_it(judged, metric, lead):
    figures = [gap(each, 0.5, 0.05) for each in (metric, "faults")]
    outcome, verdict = decided(judged[1], figures, [gap(metric, lead, 0.02)])
    assert outcome == "mixed" and "not enough by itself" in verdict
    assert verdict.startswith("good is ahead of base in only one respect.")
    both = [gap(metric, lead, 0.02), gap("faults", -0.3, 0.1)]
    assert decided(judged[1], figures, both)[0] == "better"


def test_with_few_cues_replies_must_still_be_on_the_real_lines_side_of_chance(judged):
    def outcome(on_topic):
        real = gap("on_topic", 0.57, 0.1, candidate="canon")
        figures = [real, gap("on_topic", on_topic, 0.1), gap("tell_apart", 0.6, 0.1)]
        return decided(judged[1], figures, [gap("tell_apart", -0.3, 0.1)])[0]

    assert (outcome(0.47), outcome(0.55)) == ("mixed", "better")


def test_replies_beside_the_point_are_named_though_the_base_is_no_different(judged):
    def verdict(**fields):
        real = gap("on_topic", 0.7, 0.1, candidate="canon", **fields)
        figures = [real, gap("on_topic", 0.48, 0.1, **fields)]
        return decided(judged[1], figures, [gap("on_topic", 0, 0.1)])[1]

    assert "cannot be shown to fit what was said" in verdict()
    assert "cannot be shown to fit what was said" not in verdict(low=None, high=None)


def test_one_characters_gain_in_rouge_l_is_not_called_a_gain(judged):
    lucky = gap("avg", 0.2, 0.1, character_id="ada")
    assert "ROUGE-L" not in decided(judged[1], [], [gap("avg", 0, 0.1), lucky])[1]


@pytest.mark.slow
def test_a_file_that_leaves_out_its_bad_replies_is_not_called_better(tmp_path):
    def file_of(name, cues):
        rows = [{"sample_id": cue.id, "reply": PLAY.faithful(cue, Random(cue.id))} for cue in cues]
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
        return {"answers": name}

    files = {
        "picked": file_of("picked.jsonl", [cue for n, cue in enumerate(PLAY.cues) if n % 6]),
        "ada": file_of("ada.jsonl", [cue for cue in PLAY.cues if cue.character.name == "Ada"]),
    }
    _, summary = judge_against_base(tmp_path, {"base": PLAY.assistant}, files=files)
    assert summary.outcomes == {"picked": "mixed", "ada": "better"}
    assert "It has no reply to 10 of 60 cues of real lines" in summary.verdict["picked"]
    assert summary.verdict["ada"].endswith("read its replies in `rolecast report`.")


@pytest.mark.slow
def test_playtests_alone_call_neither_nonsense_nor_an_echo_better(tmp_path):
    publish(tmp_path, for_training())

    def reply(name, request):
        said = request.messages[-1]["content"]
        nonsense = speech(VOICES["en"]["Bo"], Random(str(request.messages)))
        texts = {"nonsense": nonsense, "echo": " ".join(reversed(said.split())) + " " + said}
        return Reply(texts.get(name, "As an AI language model, I have no opinion."))

    spec = {"sample": 0, "include_teacher": False, "playtest": {"turns": 3}}
    job = make_job(tmp_path, candidates=["base", "nonsense", "echo"], judge=spec)
    summary = RecordingProvider(reply).judge(job)
    assert "better" not in summary.outcomes.values()
    assert "Nonsense can be free of faults too" in summary.verdict["nonsense"]
    assert "not compared with real lines: this output's" in summary.verdict["nonsense"]
    assert "it says back what it was told" in summary.verdict["echo"]
    assert "” in a playtest it replied: “" in summary.verdict["echo"]


@pytest.mark.slow
def test_long_playtests_do_not_hide_that_the_replies_to_cues_are_recited(tmp_path):
    def reciter(cue, rng):
        if cue is None:
            return speech(VOICES["en"]["Bo"], rng)
        return f"{training_line(cue, rng)} {topic_of(cue.lines[0].stretch)}"

    def base(cue, rng):
        return PLAY.assistant(cue, rng) if cue else "As an AI language model, I have no opinion."

    models = {"base": base, "reciter": reciter}
    _, summary = judge_against_base(tmp_path, models, {"playtest": {}})
    assert summary.outcomes["reciter"] == "mixed"
    assert " of 60 replies to cues of real lines are no answer" in summary.verdict["reciter"]


def test_the_few_replies_of_a_student_of_one_character_are_read_among_a_bases_many():
    def row(candidate, number):
        columns = {"recipe": None, "split": "test", "group": "", "dimension": "", "reply": "Aye."}
        ids = {"sample_id": f"{number:05}", "character_id": "ada", "candidate": candidate}
        return Score(**columns, **ids, metric="rouge_l")

    rows = [row("base", number) for number in range(5000)]
    rows += [row("student", number) for number in range(4980, 5000)]
    no_samples = pl.LazyFrame(to_arrow("samples", []))
    read = read_replies(pl.LazyFrame(to_arrow("scores", rows)), no_samples, ["base", "student"])
    assert (len(read["student"]), len(read["base"])) == (20, 1020)
