"""Filing format 1's profiles, which name no teacher, under the teachers that drafted them."""

from collections.abc import Collection
from functools import partial
from typing import Any

from pydantic import ValidationError

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.models import ModelSpec
from ..cast.profile_pins import Profile, pin_path
from ..cast.profiles import PARTITION
from ..models.journal_key import model_identity
from ..models.structured import parse_all
from ..store.journal import read_records
from ..store.output import Output
from ..store.storage.storage_path import StoragePath, in_parallel
from ..text.normalize import fold_case_and_script

_OLD_PINS = "profiles/*.json"


def copy_profile_pins(job: Job, output: Output, in_use: Collection[str] = ()) -> None:
    """Copy each `pins/profiles/ID.json` to its teacher's folder.

    The characters `in_use` have published samples that rest on theirs, so the job's teacher gets
    it, whoever drafted it. Otherwise those samples would be bought again.
    """
    if job.teacher:
        in_parallel(partial(_copy_pin, job, output, in_use), output.pins.glob(_OLD_PINS))


def remove_old_profile_pins(job: Job, output: Output) -> None:
    """Delete the pins that `copy_profile_pins` has copied."""
    if job.teacher:
        in_parallel(lambda pin: pin.unlink(), output.pins.glob(_OLD_PINS))


def _copy_pin(job: Job, output: Output, in_use: Collection[str], old_pin: StoragePath) -> None:
    character_id = old_pin.name.removesuffix(".json")
    content = old_pin.read_bytes()
    replies = list(read_records(output.journal / character_id / PARTITION))
    # A pin that was edited by hand matches no reply, and then the latest is its likeliest source.
    drafts = _replies_with_description(replies, content) or replies[-1:]
    if character_id in in_use:
        drafts = []
    new_pin = pin_path(output, _drafter_identity(job, drafts), character_id)
    if not new_pin.exists():
        new_pin.write_atomic(content)


def _replies_with_description(replies: list[dict[str, Any]], pin: bytes) -> list[dict[str, Any]]:
    try:
        description = fold_case_and_script(Profile.model_validate_json(pin).description)
    except ValidationError:
        return []
    return [
        reply
        for reply in replies
        for draft in parse_all(reply["text"], Profile)
        if fold_case_and_script(draft.description) == description
    ]


def _drafter_identity(job: Job, drafts: list[dict[str, Any]]) -> str:
    """Return the `model_identity` of the replies' model, of which the journal has only the name.

    Another model than the job's teacher is taken to have no revision or adapter. If that is wrong,
    going back to it replays its draft from the journal.
    """
    teacher = job.required_teacher
    if not drafts or any(draft["model"] == teacher.model for draft in drafts):
        return model_identity(teacher)
    name = drafts[-1]["model"]
    kind = "api" if "://" in drafts[-1]["source"] else "local"
    model = ModelSpec.model_validate({"kind": kind, "model": name}, context={"folder": job.folder})
    try:
        return model_identity(model)
    except BadInput:  # Its weights are gone.
        return model_identity(ModelSpec(model=name))
