"""The job file's `sources` and `cast`."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from .section import JobPath, Section

Format = Literal[
    "play",
    "screenplay",
    "fountain",
    "fdx",
    "vtt",
    "srt",
    "ass",
    "csv",
    "xlsx",
    "json",
    "jsonl",
    "parquet",
    "novel",
    "card",
    "biography",
]
Language = Annotated[str, Field(min_length=2)]
# The three-letter and country codes of English and Chinese would pass for other languages.
_LANGUAGE_CODE = re.compile(r"other|(?!(?:eng|zho|chi|cn)\b)[a-z]{2,3}(?:-[a-z0-9]{2,8})*")


class Columns(Section):
    """A table's column names, where they are not the usual ones."""

    speaker: str | None = None
    text: str | None = None
    work: str | None = None
    scene: str | None = None


class Source(Section):
    """A file, folder or glob. A bare string stands for its `path`."""

    path: JobPath
    work: str | None = None
    """The title that all its files belong to. Left out, each file names its own."""
    format: Format | None = None
    """Left out, it is told from the suffix and the content."""
    encoding: str | None = None
    """A Python codec's name, such as `big5`. Left out, it is detected."""
    columns: Columns = Columns()

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str) else data

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"unknown encoding '{encoding}'; try utf-8 or windows-1252") from None
        return encoding


class CharacterSpec(Section):
    """The user's word on a character, which beats the parser's and the teacher's."""

    aliases: list[str] = []
    description: str | None = Field(default=None, min_length=1)
    catchphrases: list[str] | None = None
    machine: bool | None = None
    """A machine may say that it is an AI."""
    language: Language | Annotated[list[Language], Field(min_length=1)] | None = None
    """`en`, `zh` or another code, or a list to have them in each. Left out, it is detected."""
    weight: float = Field(default=1, ge=0)
    """Multiplies every recipe's `samples`."""

    @property
    def languages(self) -> list[str]:
        return [self.language] if isinstance(self.language, str) else self.language or []


class CastSpec(Section):
    """Which speakers become characters."""

    min_speeches: int = Field(default=25, ge=1)
    names: list[str] | None = Field(default=None, min_length=1)
    """Exactly these, by Name or Work/Name."""
    top: int | None = Field(default=None, gt=0)
    """The largest parts."""
    attribution: Literal["rules", "teacher"] = "rules"
    """With `teacher`, it is asked who speaks the quotations that the rules leave unknown."""
    characters: dict[str, CharacterSpec] = {}
    """By Name or Work/Name."""

    @field_validator("characters")
    @classmethod
    def _languages_are_codes(cls, cast: dict[str, CharacterSpec]) -> dict[str, CharacterSpec]:
        for name, spec in cast.items():
            for language in spec.languages:
                if not _LANGUAGE_CODE.fullmatch(language.lower()):
                    raise ValueError(
                        f"{name}'s language is '{language}'; write a code such as en, zh or zh-Hant"
                    )
        return cast
