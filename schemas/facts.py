"""The job file's `facts`: who knows what, and what is secret."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from .section import Section

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class FactSpec(Section):
    """A fact of the story. A bare string stands for its `text`.

    Lore, lines and descriptions that state it are kept from whoever may not say it. They are found
    by the fact's words, so word it as the sources do.
    """

    text: _Text
    """The fact, as a plain statement with people's names."""
    known_by: list[_Text] | None = None
    """Who knows it, each as Name or Work/Name. Part of a name will do if one speaker has it. By
    default everyone knows it, and with `[]` nobody does.
    """
    secret: bool = False
    """Those who know it never tell it."""
    secret_until: int | None = Field(default=None, ge=1)
    """It is secret before this chapter. A character without `as_of` then sees nothing from this
    chapter on.
    """
    giveaways: list[_Text] | None = None
    """Phrases that give a secret away when its keeper says them. The teacher drafts some if the key
    is left out; those apply to replies only, and yours to the sources too.
    """
    chapter: int | None = Field(default=None, ge=0)
    """The chapter from which it is known. List a fact again for those who learn it later."""
    work: _Text | None = None
    """The work whose characters it applies to. By default it applies to the whole cast."""

    @property
    def is_secret(self) -> bool:
        """Whether it is secret, for good or until a chapter."""
        return self.secret or self.secret_until is not None

    @model_validator(mode="after")
    def _check_secrecy(self) -> Self:
        if self.secret and self.secret_until is not None:
            raise ValueError("give `secret` or `secret_until`, not both")
        if self.is_secret and self.known_by is None:
            raise ValueError("a secret needs `known_by`; write [] if no character knows it")
        if self.giveaways is not None and not self.is_secret:
            raise ValueError("`giveaways` are for a secret; add `secret: true` or `secret_until`")
        return self
