"""Keeping secrets and held-out lines out of the files that players can read."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import polars as pl

from ...schemas.errors import BadInput
from ...schemas.facts import FactSpec
from ...schemas.job import Job
from ...schemas.records import Character
from ..cast.catchphrases import without_sentences
from ..characters.canon_lines import scan_canon_lines
from ..characters.published import knowledge_reader, read_joined_works
from ..lore.entries import Entry
from ..lore.knowledge import Knowledge
from ..lore.published import read_published_lore
from ..lore.statements import sentence_keywords
from ..sources.card_macros import fill_macros
from ..splitting.quotations import QuotationIndex
from ..store.output import Output
from ..text.keywords import keywords

SECRET = "a secret"
HELD_OUT = "a held-out line"

# An order to hide something points at it in fewer words than a statement of it needs.
_CONCEALMENT = re.compile(
    r"\b(?:never|not|\w+n['’]t|refuses? to)(?: \w+){0,2} "
    r"(?:admit|reveal|tell|say|mention|confess|disclose|let)s?\b"
    r"|\b(?:secret(?:s|ly)?|conceal\w*|den(?:y|ies))\b|秘密|保密|[隐隱][瞒瞞]|透露|承[认認]",
    re.IGNORECASE,
)
_MIN_KEYWORDS_CONCEALED = 2


@dataclass(frozen=True)
class Redactor:
    """Finds what may not be shown in the texts about one character."""

    knowledge: Knowledge
    held_out_lines: frozenset[str]
    quotations: QuotationIndex

    def objection(self, text: str) -> str | None:
        """Return `SECRET` or `HELD_OUT` if a text, which may have a card's macros, holds one."""
        if not self.quotations and not self.knowledge.barred_ids:
            return None
        text = fill_macros(text, self.knowledge.character.name)
        if not self.knowledge.may_show(text) or self._orders_concealment(text):
            return SECRET
        return HELD_OUT if self.quotations.quoted_in([text])[0] else None

    def redact(self, text: str) -> str:
        """Return a text without the sentences that hold either."""
        return without_sentences(text, lambda part: self.objection(part) is not None)

    def _orders_concealment(self, text: str) -> bool:
        if not self.knowledge.secrets or not _CONCEALMENT.search(text):
            return False
        own_name = keywords(self.knowledge.character.name)
        orders = [part for part in re.split(r"[.!?。！？\n]", text) if _CONCEALMENT.search(part)]
        return any(
            len(keywords(secret.text) & order - own_name) >= _MIN_KEYWORDS_CONCEALED
            for order in sentence_keywords("\n".join(orders))
            for secret in self.knowledge.secrets
        )


def redactors(job: Job, output: Output) -> Callable[[Character], Redactor]:
    """Return a function that gives a published character's redactor."""
    _check_secrets_applied(job, output)
    knowledge_of = knowledge_reader(output)
    joined_works = read_joined_works(output)
    held_out = scan_canon_lines(output).filter("held_out").group_by("work").agg(pl.col("text"))
    texts_by_work: dict[str, list[str]] = dict(held_out.collect().iter_rows())
    by_works: dict[tuple[str, ...], tuple[frozenset[str], QuotationIndex]] = {}

    def redactor_of(character: Character) -> Redactor:
        works = tuple(joined_works.get(character.character_id, [character.work]))
        if works not in by_works:
            texts = frozenset(text for work in works for text in texts_by_work.get(work, ()))
            by_works[works] = texts, QuotationIndex(texts)
        return Redactor(knowledge_of(character), *by_works[works])

    return redactor_of


def _check_secrets_applied(job: Job, output: Output) -> None:
    """Refuse to export while the job file has a secret that is new, or has been changed."""
    entries = read_published_lore(output).world.entries
    if _secrets(job.facts) - _secrets(entries):
        raise BadInput(
            "`facts` has a secret that is newer than the samples, and the export could give it "
            "away; run `rolecast generate` first"
        )


def _secrets(facts: Iterable[FactSpec | Entry]) -> set[tuple[str, int | None, frozenset[str]]]:
    """Return for each secret what decides where it is left out."""
    return {
        (fact.text, fact.secret_until, frozenset(fact.giveaways or ()))
        for fact in facts
        if fact.is_secret
    }
