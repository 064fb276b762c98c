"""The migration of an output from format 1, which the commands that lock it run first.

Each step only adds files, or is safe to repeat. The mark that it is done is written last.
"""

from ...schemas.job import Job
from ..generation.recipe_mix import FORMAT_1_MIX, mix_path, write_mix
from ..history.recorder import record_published_tables
from ..store.output import Output
from ..store.tables import scan_table
from .leftovers import remove_leftovers
from .profiles import copy_profile_pins, remove_old_profile_pins
from .samples import copy_rows, format_1_versions
from .students import migrate_students
from .unused_replies import check_unused_replies


def migrate_files(output: Output) -> None:
    """Migrate the part that needs no job file, which is all that training and judging read."""
    remove_leftovers(output)
    migrate_students(output)


def migrate(job: Job, output: Output, *, planning: bool = False, redraft: bool = False) -> None:
    """Migrate the output if that is still to do. Its published tables stay as they are.

    Raises `BadInput` if unpublished replies would be bought again. After that, and after
    `planning`, the release that wrote the output can still finish generating it.
    """
    mark = output.manifest.parent / "migrated"
    if mark.exists():
        return
    if not job.generates:
        migrate_files(output)
        return
    remove_leftovers(output)
    versions = format_1_versions(output)
    published = [version for version in versions if not version.preview]
    copy_profile_pins(job, output, in_use=_characters_of_teacher(job, published))
    if output.journal.exists() and not mix_path(output).exists():
        write_mix(output, FORMAT_1_MIX)
    copy_rows(versions)
    if not redraft:
        check_unused_replies(job, output, versions, planning=planning)
    migrate_students(output)
    if planning:
        return
    remove_old_profile_pins(job, output)
    for version in published:
        record_published_tables(version)
    mark.write_atomic(b"")


def _characters_of_teacher(job: Job, versions: list[Output]) -> set[str]:
    """Return the ids of the characters that have published samples from this job's teachers."""
    teachers = {model.model for model in job.models("generate")}
    ids = set()
    for version in versions:
        pairs = scan_table(version, "samples").select("character_id", "teacher").unique().collect()
        ids |= {character_id for character_id, name in pairs.iter_rows() if name in teachers}
    return ids
