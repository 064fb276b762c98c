"""Collecting the files that a job names for upload, and rewriting its paths for the cluster."""

import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel

from ..cluster.bundle import archive_name, visible_files
from ..engine.datasets.importing import dataset_files
from ..engine.function_digest import is_installed
from ..engine.sources.globbing import find_files
from ..engine.sources.read import read_sources, source_files
from ..engine.sources.rolebench import is_profile, is_side_file
from ..schemas.datasets import Dataset
from ..schemas.errors import BadInput
from ..schemas.filters import Filters
from ..schemas.job import Job
from ..schemas.models import ModelSpec
from ..schemas.recipe_options import CustomRecipeOptions
from ..schemas.section import JobPath
from ..schemas.sources import Source
from ..schemas.students import Student

_CODE_FIELDS = ((CustomRecipeOptions, "use"), (Filters, "custom"))
_FIELDS_NEVER_UPLOADED = ("output", "adapter")
# The validator that `JobPath` is annotated with, by which a field of paths is recognised.
_JOB_PATH_VALIDATOR = get_args(JobPath)[1]


class JobBundle:
    """A job's input files, and a job file that names them by relative paths.

    The output and weights are not uploaded, and keep their absolute paths. So do files that are
    under a shared folder, or that this machine does not have.

    A folder of inputs may hold other files, such as keys. So the inputs are read here first, and
    one that a stage could not read raises `BadInput`.
    """

    def __init__(self, job: Job, shared_folders: Sequence[str | Path] = ()) -> None:
        if any(source.parquet for source in job.sources):
            raise BadInput("a DataFrame cannot be submitted; list a file of it as the source")
        job_path = job.file or job.folder / "job.yaml"
        self.contents: dict[str, Path | bytes] = {}
        """By name in the archive."""
        self.job_file = archive_name(job_path)
        """The name in `contents` of the rewritten job file."""
        self._job_folder = job.folder
        self._shared_folders = [os.path.abspath(folder) for folder in shared_folders]
        self._excluded_paths = [job_path, Path(job.review)]
        if "://" not in job.output:
            self._excluded_paths.append(Path(job.output))

        uploaded_sources = [source for source in job.sources if self._is_uploaded(source.path)]
        read_sources(uploaded_sources, job.folder, self._excluded_paths)

        dump = job.model_dump(mode="json", exclude_unset=True, by_alias=True)
        if Path(job.review).is_file():
            dump["review"] = job.review
        self._rewrite_section(job, dump)
        # Listed in the file, these would take the place of the output's default recipes.
        recipes = dump.pop("recipes") if job.overridden_recipes else {}
        self.options = [
            f"--set=recipes.{name}={yaml.safe_dump(recipes[name], default_flow_style=True).strip()}"
            for name in job.overridden_recipes
        ]
        """What the command needs beside the job file."""
        self.contents[self.job_file] = yaml.safe_dump(dump, sort_keys=False).encode()

    def _rewrite_section(self, section: BaseModel, dump: dict[str, Any]) -> None:
        """Collect the files that a section of the job names, and rewrite its dump in place."""
        for field_name, value in section:
            field = type(section).model_fields.get(field_name)
            key = field_name
            if field and field.serialization_alias:
                key = field.serialization_alias
            if key in dump:
                dump[key] = self._rewrite_value(value, dump[key], section, field_name)

    def _rewrite_value(self, value: Any, dump: Any, section: BaseModel, field_name: str) -> Any:
        """Walk a field's value beside its dump, and return the dump with its paths rewritten."""
        if isinstance(value, BaseModel) and isinstance(dump, dict):
            self._rewrite_section(value, dump)
        elif isinstance(value, dict) and isinstance(dump, dict):
            for item, key in zip(value.values(), dump, strict=True):
                dump[key] = self._rewrite_value(item, dump[key], section, field_name)
        elif isinstance(value, list | tuple):
            return [
                self._rewrite_value(item, item_dump, section, field_name)
                for item, item_dump in zip(value, dump, strict=True)
            ]
        elif callable(value):
            raise _not_in_a_file(dump)
        elif isinstance(value, str):
            return self._rewrite_string(value, section, field_name)
        return dump

    def _rewrite_string(self, text: str, section: BaseModel, field_name: str) -> str:
        if isinstance(section, ModelSpec | Student) and field_name == "model":
            return section.weights
        if (type(section), field_name) in _CODE_FIELDS:
            return self._add_code(text)
        field = type(section).model_fields.get(field_name)
        if field and _holds_paths(field.rebuild_annotation()) and os.path.isabs(text):
            return self._add_files(text, section, field_name)
        return text

    def _add_files(self, pattern: str, section: BaseModel, field_name: str) -> str:
        """Add the files that a path or glob names, and return it as the cluster should read it."""
        path = os.path.abspath(pattern)
        if field_name in _FIELDS_NEVER_UPLOADED or not self._is_uploaded(pattern):
            return path
        files = self._find_files(pattern, section, field_name)
        if not files:
            return path
        for file in files:
            self.contents[archive_name(file)] = file
        return self._relative_to_job(path)

    def _is_uploaded(self, pattern: str) -> bool:
        """Whether a path or glob is outside the shared folders, and has files on this machine."""
        path = Path(os.path.abspath(pattern))
        if any(path.is_relative_to(folder) for folder in self._shared_folders):
            return False
        try:
            return bool(find_files(pattern, None, self._excluded_paths))
        except BadInput:
            # The cluster may have it, and otherwise raises the same error.
            return False

    def _find_files(self, pattern: str, section: BaseModel, field_name: str) -> list[Path]:
        """List the files that a stage would read for this field."""
        if field_name == "prompts":
            return list(Path(pattern).glob("*.jinja"))
        if isinstance(section, Dataset):
            return dataset_files(section, self._job_folder, self._excluded_paths)
        if not isinstance(section, Source):
            return [Path(pattern)] if Path(pattern).is_file() else []
        files = source_files(section, self._excluded_paths)
        profile_folders = {file.parent for file in files if is_profile(file)}
        side_files = [
            file for folder in profile_folders for file in folder.iterdir() if is_side_file(file)
        ]
        return [*files, *side_files]

    def _add_code(self, reference: str) -> str:
        """Add the code of a user's recipe or filter, and return the reference for the cluster."""
        module, _, function = reference.rpartition(":")
        if module == "__main__":
            raise _not_in_a_file(reference)
        if not module.endswith(".py"):
            top_level_name = module.partition(".")[0]
            self.contents |= _user_module_files(top_level_name)
            return reference
        file = self._job_folder / module
        if not file.is_file():
            return reference
        self.contents[archive_name(file)] = file
        if os.path.isabs(module):
            return f"{self._relative_to_job(module)}:{function}"
        return reference

    def _relative_to_job(self, path: str) -> str:
        return Path(os.path.relpath(path, self._job_folder)).as_posix()


def _not_in_a_file(name: str) -> BadInput:
    return BadInput(
        f"'{name}' cannot be submitted, since a job travels as files. Put it in one, and name it "
        "as file.py:function."
    )


def _holds_paths(annotation: Any) -> bool:
    """Return whether a type is `JobPath`, or is built from it, as `list[JobPath]` is."""
    return annotation is _JOB_PATH_VALIDATOR or any(map(_holds_paths, get_args(annotation)))


def _user_module_files(name: str) -> dict[str, Path]:
    """List the code of a top-level module or package by archive name, unless it is installed."""
    if not name.isidentifier() or name == "rolecast" or name in sys.stdlib_module_names:
        return {}
    spec = find_spec(name)
    if spec is None:
        return {}
    files = {
        f"{name}/{file.relative_to(folder).as_posix()}": file
        for folder in spec.submodule_search_locations or ()
        for file in visible_files(Path(folder))
        if file.suffix == ".py"
    }
    if not files and spec.origin and spec.origin.endswith(".py"):
        files = {f"{name}.py": Path(spec.origin)}
    return {key: file for key, file in files.items() if not is_installed(file)}
