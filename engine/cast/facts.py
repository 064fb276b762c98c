"""The facts that a teacher finds in a part of the source, and checking them against its lines."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Annotated, get_args

from pydantic import BaseModel, BeforeValidator

from ...schemas.records import Character, Fact, FactKind
from ..text.address import name_words
from ..text.normalize import fold_case_and_script, has_chinese
from ..text.words import estimate_tokens, words
from .catchphrases import holds_phrase
from .source_parts import Part

_MIN_FACT_WORDS = 3
_MAX_FACT_TOKENS = 80
_MAX_LINES = 3
_MIN_CONTENT_WORD_CHARS = 4
_STEM_CHARS = 5
# A line that the teacher did not cite must share more with the fact to be taken for its source.
_MIN_SHARED_IF_UNCITED = 2
_NAME = re.compile(r"(?:(?<=[a-z,] )|(?<=Mr\. )|(?<=Mrs\. ))[A-Z][a-z]{2,}")


def _known_kind(kind: object) -> str:
    """A provider that ignores the schema may name a kind of its own."""
    return str(kind).lower() if str(kind).lower() in get_args(FactKind) else "event"


class DraftedFact(BaseModel):
    """A fact as the teacher writes it. It names the lines first, and so writes from them."""

    lines: list[int]
    fact: str
    kind: Annotated[FactKind, BeforeValidator(_known_kind)]


def supported_facts(
    drafts: Iterable[DraftedFact], part: Part, character: Character, translated: bool
) -> list[Fact]:
    """Return the facts that the part's lines bear out, each with the ids of those lines.

    A fact must share words with its lines, name nobody who is not in them, and not be about other
    speakers alone. One that is `translated` need only cite lines that exist.
    """
    own_names = [character.name, *character.aliases]
    speakers = {shown.line.speaker for shown in part if shown.line.speaker}
    # The speakers' names are in most facts and lines, and so show nothing.
    name_terms = _terms(" ".join([*own_names, *speakers]))
    line_terms = [_terms(shown.text) - name_terms for shown in part]
    facts = []
    for draft in drafts:
        text = " ".join(draft.fact.split())
        if len(words(text)) < _MIN_FACT_WORDS or estimate_tokens(text) > _MAX_FACT_TOKENS:
            continue
        cited = [number - 1 for number in dict.fromkeys(draft.lines) if 0 < number <= len(part)]
        if not translated:
            supporting = _supporting(_terms(text), cited, line_terms)
            known = " ".join([character.work, *own_names, *_texts_at(part, cited + supporting)])
            names_a_stranger = not all(holds_phrase(known, name) for name in _NAME.findall(text))
            if names_a_stranger or (_names_any(text, speakers) and not _names_any(text, own_names)):
                continue
            cited = supporting
        if cited:
            line_ids = tuple(part[index].line.line_id for index in sorted(cited[:_MAX_LINES]))
            facts.append(Fact(draft.kind, text, line_ids))
    return facts


def distinct_facts(facts: Iterable[Fact]) -> list[Fact]:
    """Keep the first of the facts that have the same words."""
    by_words: dict[tuple[str, ...], Fact] = {}
    for fact in facts:
        by_words.setdefault(tuple(words(fact.text)), fact)
    return list(by_words.values())


def fitting_facts(facts: Sequence[Fact], room: int) -> list[Fact]:
    """Return facts from all over the work that fit in `room` tokens, and at least one."""
    step = 1
    while step < len(facts) and sum(estimate_tokens(fact.text) for fact in facts[::step]) > room:
        step += 1
    return list(facts[::step])


def _texts_at(part: Part, indexes: Iterable[int]) -> Iterator[str]:
    """Yield these lines, and the speakers beside them, who are those spoken to."""
    for index in indexes:
        yield part[index].labelled
        yield from (shown.line.speaker or "" for shown in part[max(index - 1, 0) : index + 2])


def _names_any(text: str, names: Collection[str]) -> bool:
    # A name such as "The King" is all titles.
    spellings = [*names, *name_words(names)]
    return any(holds_phrase(text, spelling) for spelling in spellings)


def _supporting(terms: set[str], cited: list[int], line_terms: list[set[str]]) -> list[int]:
    """Return the cited lines that share a term, or else the nearest: small models miscount."""
    shared = [len(terms & of_line) for of_line in line_terms]
    supporting = sorted((index for index in cited if shared[index]), key=lambda i: -shared[i])
    most = max(shared)
    if most >= _MIN_SHARED_IF_UNCITED and all(2 * shared[index] < most for index in supporting):
        return [shared.index(most), *supporting]
    return supporting


def _terms(text: str) -> set[str]:
    """Return the stems of a text's longer words, and its pairs of Chinese characters."""
    text_words = words(fold_case_and_script(text))
    pairs = {first + second for first, second in pairwise(text_words) if has_chinese(first)}
    stems = {word[:_STEM_CHARS] for word in text_words if len(word) >= _MIN_CONTENT_WORD_CHARS}
    return stems | pairs
