from dataclasses import replace
from random import Random

import pytest

from rolecast.engine.judging.likeness.unmeasured import unmeasured_in
from tests.support.judging import find
from tests.support.likeness import VOICES, ScoredPlay, play, speech

WORST = {"tell_apart": 1, "voice_match": 0, "on_topic": 0, "copied": 1}


@pytest.fixture(scope="module", params=["en", "zh"])
def scored(request):
    return ScoredPlay(request.param)


@pytest.fixture(scope="module")
def english():
    return ScoredPlay()


def means(scored, reply):
    figures, _ = scored.estimates(it=reply)
    return {metric: find(figures, "it", metric).mean for metric in WORST}


def test_each_metric_finds_its_own_fault_and_passes_a_faithful_candidate(scored):
    voices, language = VOICES[scored.language], scored.language
    swapped = {"Ada": "Bo", "Bo": "Ada"}

    def other_voice(cue, rng):
        other = replace(cue.character, name=swapped[cue.character.name])
        return scored.faithful(replace(cue, character=other), rng)

    _, differences = scored.estimates(
        faithful=scored.faithful,
        assistant=scored.assistant,
        other_voice=other_voice,
        off_topic=lambda cue, rng: speech(voices[cue.character.name], rng, language),
        reciting=lambda cue, rng: scored.lines[5].text,
    )
    for metric in WORST:
        difference = find(differences, "faithful", metric)
        assert difference.low <= 0 <= difference.high
    assert find(differences, "assistant", "tell_apart").above(0.3)
    assert find(differences, "other_voice", "voice_match").below(-0.7)
    assert find(differences, "off_topic", "on_topic").below(-0.2)
    assert find(differences, "reciting", "copied").above(0.7)


@pytest.mark.parametrize("reply", ["", "…!", "<thought>Indeed, surely.</thought>"])
def test_a_reply_without_a_word_gets_the_worst_of_every_metric(english, reply):
    assert means(english, lambda cue, rng: reply) == WORST


def test_echoing_the_cue_wins_nothing(scored):
    echo = means(scored, lambda cue, rng: cue.question)
    assert (echo["tell_apart"], echo["voice_match"], echo["on_topic"]) == (1, 0, 0)
    assert (
        means(
            scored,
            lambda cue, rng: (
                cue.question[::-1]
                if scored.language == "zh"
                else " ".join(cue.question.split()[::-1])
            ),
        )["on_topic"]
        == 0
    )
    filler = "综上所述" * 20 if scored.language == "zh" else " and so forth" * 10
    padded = means(scored, lambda cue, rng: cue.question + filler)
    assert padded["tell_apart"] > 0.95
    assert padded["on_topic"] < 0.5


def test_the_real_lines_first_word_is_told_apart(scored):
    def first_word(cue, rng):
        return cue.real_line[:2] if scored.language == "zh" else cue.real_line.split()[0]

    assert means(scored, first_word)["tell_apart"] > 0.95


def test_typography_does_not_tell_a_reply_apart(english):
    def typeset(cue, rng):
        return "“" + english.faithful(cue, rng).upper().replace("'", "’").replace(" ", "\n") + "”"

    assert means(english, typeset)["tell_apart"] == means(english, english.faithful)["tell_apart"]


def test_an_auc_below_chance_is_no_better_than_the_real_lines(english):
    others = {cue.id: english.cues[index - 7].real_line for index, cue in enumerate(english.cues)}
    rows = english.scores(it=lambda cue, rng: others[cue.id])
    assert rows.filter(candidate="it", metric="tell_apart")["value"].mean() < 0.3
    figures, differences = english.estimates(it=lambda cue, rng: others[cue.id])
    assert find(figures, "it", "tell_apart").mean == 0.5
    assert find(differences, "it", "tell_apart").mean == 0


def test_nobody_is_more_on_topic_than_the_real_lines():
    lines = [
        replace(line, text=speech(VOICES["en"][line.speaker], Random(line.position)))
        if line.position % 5 in (3, 4)
        else line
        for line in play()
    ]
    scored = ScoredPlay(lines=lines)
    raw = scored.scores(it=scored.assistant).filter(metric="on_topic")
    figures, differences = scored.estimates(it=scored.assistant)
    canon = find(figures, "canon", "on_topic").mean
    assert raw.filter(candidate="it")["value"].mean() > canon + 0.1
    assert find(figures, "it", "on_topic").mean == pytest.approx(canon)
    assert find(differences, "it", "on_topic").mean == 0


def test_a_held_out_line_known_by_heart_is_copied_though_canon_is_not(english):
    figures, _ = english.estimates(it=lambda cue, rng: cue.real_line)
    assert find(figures, "it", "copied").mean == 1
    assert find(figures, "canon", "copied").mean == 0


def test_naming_the_other_speaker_is_no_voice():
    other = {"Ada": "Bo", "Bo": "Ada"}
    lines = [replace(line, text=f"Well, {other[line.speaker]}, {line.text}") for line in play()]
    scored = ScoredPlay(lines=lines)
    rows = scored.scores(it=lambda cue, rng: f"Listen to me, {other[cue.character.name]}.")
    assert rows.filter(candidate="it", metric="voice_match")["explanation"].n_unique() == 1


def test_playing_fewer_characters_does_not_make_a_candidate_harder_to_tell_apart(english):
    def mixed(cue, rng):
        rng = Random(cue.id)
        return rng.choice([english.faithful, english.assistant])(cue, rng)

    def only_ada(cue, rng):
        return mixed(cue, rng) if cue.character.name == "Ada" else None

    _, differences = english.estimates(opponent="both", both=mixed, only_ada=only_ada)
    assert find(differences, "only_ada", "tell_apart").mean == 0


def test_a_candidate_with_many_replies_missing_gets_words_for_tell_apart(english):
    rows = english.scores(it=lambda cue, rng: cue.real_line if rng.random() < 0.5 else None)
    entries = list(unmeasured_in(rows))
    assert {(entry.candidate, entry.metric) for entry in entries} == {("it", "tell_apart")}
    assert "too many replies are missing" in entries[0].reason


def test_too_few_lines_give_words_and_no_number():
    scored = ScoredPlay(lines=play(stretches=3))
    figures, _ = scored.estimates(it=scored.faithful)
    assert {(each.metric, each.character_id) for each in figures} == {("copied", None)}
    entries = list(unmeasured_in(scored.scores(it=scored.faithful)))
    assert {entry.metric for entry in entries} == {None, "tell_apart", "voice_match", "on_topic"}
    assert {entry.character_id for entry in entries} == {"ada", "bo"}
