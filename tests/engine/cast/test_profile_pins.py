"""A drafted profile is its teacher's alone, and holds only what the source and the user allow."""

import json

import pytest

from rolecast.engine.cast import script_scans
from rolecast.engine.cast.catchphrases import without_sentences
from rolecast.engine.cast.script_scans import Evidence, find_lost_evidence
from rolecast.engine.filters.blocklist import Blocklist
from rolecast.engine.store.output import Output
from rolecast.engine.store.shared_file import SharedFile
from rolecast.engine.store.storage.local_path import LocalPath
from rolecast.jobs import export
from rolecast.schemas.records import Character, Line
from tests.support.generation import PLAY, ScriptedJob

ADDRESS = "12 anne's lane"
JOB = {"cast": {"names": ["Tex"]}, "recipes": {"role_gpt": {"samples": 10, "references": 1}}}
DESCRIPTION = "You are a cowboy who cooks for a lighthouse."


def drafting(description=DESCRIPTION):
    draft = {"description": description, "catchphrases": [], "machine": False}
    return lambda request: json.dumps(draft) if request.schema else None


def write_play(folder, *, address):
    said = f"TEX. Find me at {ADDRESS}. " if address else "TEX. "
    (folder / "play.txt").write_text(PLAY.replace("TEX. ", said))


def profile(scripted):
    """Return the description, and the most frequent catchphrase."""
    description, phrases = scripted.table("characters").select("description", "catchphrases").row(0)
    return description, phrases[0]


def drafts(scripted):
    return [request for request in scripted.requests if "catchphrases" in str(request.schema)]


def make_format_1(output):
    (output.manifest.parent / "migrated").unlink()
    for pin in list(output.pins.glob("profiles/*/*.json")):
        fields = json.loads(pin.read_bytes())
        del fields["script"]
        (output.pins / "profiles" / pin.name).write_text(json.dumps(fields))
        pin.unlink()


@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.slow
def test_another_teacher_drafts_again_and_the_first_ones_profile_comes_back(tmp_path, format_1):
    write_play(tmp_path, address=False)
    scripted = ScriptedJob(tmp_path, drafting("You are what the small teacher says."))
    scripted.generate(teacher={"model": "small"}, **JOB)
    if format_1:
        make_format_1(scripted.output)

    scripted.respond = drafting("You are what the large teacher says.")
    scripted.generate(teacher={"model": "large"}, **JOB)
    assert profile(scripted)[0] == "You are what the large teacher says."
    assert not scripted.asked("small teacher")

    # With a new line, the journal could not answer a request for the profile.
    write_play(tmp_path, address=True)
    scripted.generate(teacher={"model": "small"}, **JOB)
    assert profile(scripted)[0] == "You are what the small teacher says."
    assert not drafts(scripted)


def test_a_format_1_pin_stays_its_jobs_though_the_migration_is_killed(tmp_path, monkeypatch):
    job = JOB | {"teacher": {"model": "fake", "revision": "2"}}
    write_play(tmp_path, address=False)
    scripted = ScriptedJob(tmp_path, drafting())
    scripted.generate(**job)
    make_format_1(scripted.output)
    write_play(tmp_path, address=True)

    unlink = LocalPath.unlink

    def die_at_a_pin(path, missing_ok=False):
        if path.parent.name == "profiles":
            raise KeyboardInterrupt
        unlink(path, missing_ok)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LocalPath, "unlink", die_at_a_pin)
        scripted.generate(**job)
    scripted.generate(**job)
    assert not drafts(scripted)
    assert profile(scripted) == (DESCRIPTION, "I reckon")
    assert not list(scripted.output.pins.glob("profiles/*.json"))


@pytest.mark.parametrize("redraft", [False, True])
@pytest.mark.parametrize(("deleted", "blocked"), [(True, True), (True, False), (False, True)])
@pytest.mark.slow
def test_a_deleted_or_blocked_address_leaves_the_profile(tmp_path, deleted, blocked, redraft):
    write_play(tmp_path, address=True)
    scripted = ScriptedJob(tmp_path, drafting())
    scripted.generate(**JOB)
    assert ADDRESS in profile(scripted)[1]

    write_play(tmp_path, address=not deleted)
    more = {"role_gpt": {"samples": 15, "references": 1}}
    filters = {"blocklist": [ADDRESS] if blocked else []}
    scripted.generate(redraft, filters=filters, **JOB | {"recipes": more})
    assert profile(scripted) == (DESCRIPTION, "I reckon")
    system_prompts = [request.messages[0]["content"] for request in scripted.requests]
    assert system_prompts and "s lane" not in str(system_prompts)
    assert not (deleted and scripted.asked("s lane"))
    assert "s lane" not in str(scripted.table("samples")["messages"].to_list())
    export(tmp_path / "job.yaml", "messages", tmp_path / "chats")
    assert not any("s lane" in file.read_text() for file in (tmp_path / "chats").glob("*.jsonl"))


def test_a_blocked_sentence_leaves_the_description_until_it_is_allowed_again(tmp_path):
    description = "You cook. You live at St. Anne's, alone. You drawl."
    scripted = ScriptedJob(tmp_path, drafting(description))
    scripted.generate(filters={"blocklist": ["St. Anne's"]}, **JOB)
    assert profile(scripted)[0] == "You cook. You drawl."
    assert not scripted.asked("Anne")
    scripted.generate(filters={"blocklist": ["St. Anne's"], "off": ["blocklist"]}, **JOB)
    assert profile(scripted)[0] == description
    assert not drafts(scripted)


def test_a_description_that_is_blocked_whole_stops_nothing(tmp_path):
    scripted = ScriptedJob(tmp_path, drafting())
    assert scripted.generate(filters={"blocklist": ["lighthouse"]}, **JOB).kept == 10
    assert (profile(scripted)[0], len(drafts(scripted))) == ("", 1)


def test_a_description_does_not_quote_a_deleted_catchphrase(tmp_path):
    write_play(tmp_path, address=True)
    scripted = ScriptedJob(tmp_path, drafting(f'{DESCRIPTION} You say "find me at {ADDRESS}".'))
    scripted.generate(**JOB)
    write_play(tmp_path, address=False)
    scripted.generate(**JOB)
    assert profile(scripted) == (DESCRIPTION, "I reckon")


def test_a_longer_source_changes_no_sample_of_a_character_whom_the_user_describes(tmp_path):
    job = JOB | {"cast": {"names": ["Tex"], "characters": {"Tex": {"description": DESCRIPTION}}}}
    write_play(tmp_path, address=True)
    scripted = ScriptedJob(tmp_path)
    scripted.generate(**job)
    before = scripted.table("samples")
    assert ADDRESS in before["messages"][0][0]["content"]
    speeches = (f"BRINE. Is it {n}?\n\nTEX. Blow me down! It is {n}!\n\n" for n in range(60))
    with (tmp_path / "play.txt").open("a") as play:
        play.write("\n\n" + "".join(speeches))
    scripted.generate(**job)
    assert scripted.table("samples").equals(before)
    write_play(tmp_path, address=False)
    scripted.generate(**job)
    assert ADDRESS not in str(scripted.table("characters").to_dicts())


def test_a_script_is_read_once_for_all_its_characters_and_only_after_an_edit(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(script_scans, "_find_lost_evidence", lambda *call: calls.append(call) or {})
    job = {"recipes": {"role_gpt": {"samples": 1}}}
    write_play(tmp_path, address=False)
    scripted = ScriptedJob(tmp_path, drafting())
    scripted.generate(**job)
    scripted.generate(**job)
    assert not calls
    write_play(tmp_path, address=True)
    scripted.generate(**job)
    [(_, phrases)] = calls
    assert len(phrases) == 3


@pytest.mark.parametrize(
    ("language", "said", "phrase", "stays"),
    [
        ("en", "Well, HOWDY, partner!", "Howdy partner.", True),
        ("en", "Howdy, partners!", "howdy partner", False),
        ("zh-Hant", "别找借口了。", "別找藉口了", True),
        ("zh-Hans", "別找藉口了。", "别找借口了", True),
        ("zh", "别找借口了。", "住在安妮巷", False),
        ("zh", "That is what you and the others have not seen.", "你们没看见", True),
    ],
)
@pytest.mark.parametrize("max_bytes", [0, 1 << 20])
@pytest.mark.slow
def test_a_phrase_stays_in_any_case_script_or_translation(
    tmp_path, monkeypatch, language, said, phrase, stays, max_bytes
):
    monkeypatch.setattr(script_scans, "_MAX_BYTES_READ_IN_PROCESS", max_bytes)
    lines = [
        Line("1", "Work", "1", 0, "Tex", said, "play.txt", 1),
        Line("2", "Work", "1", 1, "Other", phrase, "play.txt", 2),
    ]
    script = SharedFile.of(Output.at(tmp_path), Line, lines)
    tex = Character("tex", "Tex", "Work", language)
    lost = find_lost_evidence(script, {tex: Evidence([phrase])})
    assert lost["tex"].phrases == ([] if stays else [phrase])


@pytest.mark.parametrize(
    ("text", "blocked", "left"),
    [
        ("你是厨师。你住在安妮巷。你话少。", "安妮巷", "你是厨师。你话少。"),
        ("You are red. Red fox. Fox you are. Yes.", "red fox", "Yes."),
        (" You cook.  \n", "rat", " You cook.  \n"),
    ],
)
def test_no_blocked_phrase_is_left_or_formed_by_dropping_sentences(text, blocked, left):
    assert without_sentences(text, Blocklist([blocked]).matches) == left
