"""Keeping a student from being scored on real lines that it may have been trained on."""

from ....schemas.errors import BadInput
from ....schemas.job import Job
from ...characters.choose_cues import ChosenCues
from ...store.output import Output
from ...training.held_out_lines import read_held_out_lines
from ...training.run import adapter_folder, plan_training_runs
from ...training.students import reason_to_train, training_records


def unfair_characters(job: Job, output: Output, name: str, cues: ChosenCues) -> set[str]:
    """Return the ids of the characters whose cues are no fair test of this student.

    Cues are fair if their lines were held out when it was trained, or if it was trained on today's
    samples. An `unseen` character's are unfair to weights that were trained to play them.
    """
    by_character = cues.by_character
    doubtful: dict[str, str | None] = {}
    was_seen = set()
    for record in training_records(output, name, job.students[name]):
        played = [record.character_id] if record.character_id else by_character
        trained = {character.character_id for character in record.characters}
        played = [character_id for character_id in played if character_id in by_character]
        if not played:
            continue
        held_out_lines = read_held_out_lines(adapter_folder(output, name, record.character_id))
        for character_id in played:
            own_cues = by_character[character_id]
            if own_cues[0].split == "unseen" and character_id in trained:
                was_seen.add(character_id)
            if any(line.line_id not in held_out_lines for cue in own_cues for line in cue.lines):
                doubtful[character_id] = record.character_id
    current = _current_adapters(job, output, name) if doubtful else set()
    return was_seen | {key for key, adapter in doubtful.items() if adapter not in current}


def _current_adapters(job: Job, output: Output, name: str) -> set[str | None]:
    """Return the `character_id` of each of the student's adapters that needs no training."""
    try:
        runs = plan_training_runs(output, name, job.students[name], job.seed)
    except BadInput:
        return set()
    return {run.character_id for run in runs if not reason_to_train(run)}
