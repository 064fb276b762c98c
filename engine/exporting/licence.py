"""The terms of a base model, which a model made from it is under too."""

from dataclasses import dataclass
from pathlib import Path

import httpx2
import yaml
from huggingface_hub import hf_hub_download, metadata_load

from ...schemas.students import Student
from ..store.locations import local_model_path

# Several licences ask that such files go with every copy.
_FILE_NAMES = ("LICENSE", "LICENSE.txt", "LICENSE.md", "NOTICE", "USE_POLICY.md")


@dataclass(frozen=True)
class Licence:
    """What a base model's own files say of its terms."""

    name: str | None
    link: str | None
    files: dict[str, Path]
    """The licence's texts, by file name."""

    def section(self) -> str:
        """Return the part of a README that gives the terms."""
        if self.name:
            link = f" ({self.link})" if self.link else ""
            terms = f"The base model's licence is `{self.name}`{link}, and it binds this model too."
        else:
            terms = (
                "The base model's licence binds this model too. Its card does not name it, or "
                "could not be read, so look it up before you share this."
            )
        if self.files:
            terms += f" Keep {', '.join(self.files)} with any copy."
        return f"## Terms\n\n{terms}"


def read_licence(student: Student) -> Licence:
    """Read the licence of a student's base from its model card, in a folder or on the Hub."""
    card = _find_file(student, "README.md")
    try:
        metadata = (card and metadata_load(card)) or {}
    except (ValueError, yaml.YAMLError):
        metadata = {}
    name = metadata.get("license_name") or metadata.get("license")
    link = metadata.get("license_link")
    return Licence(
        name=", ".join(map(str, name)) if isinstance(name, list) else name and str(name),
        link=link and str(link),
        files={name: path for name in _FILE_NAMES if (path := _find_file(student, name))},
    )


def _find_file(student: Student, name: str) -> Path | None:
    folder = Path(local_model_path(student.weights))
    if folder.is_dir():
        return folder / name if (folder / name).is_file() else None
    try:
        return Path(hf_hub_download(student.weights, name, revision=student.revision))
    except (OSError, ValueError, httpx2.HTTPError):
        return None
