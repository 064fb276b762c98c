"""Putting a job's facts and lore together, and finding the lore and lines that state each fact."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...schemas.errors import BadInput
from ...schemas.facts import FactSpec
from ...schemas.records import Character, Line
from ..cast.roster import Roster
from ..name_lookup import resolve_name, unknown_name_error
from ..sources.cards import lorebook
from ..sources.lore import WrittenLore, lorebook_entry
from ..sources.read import ParsedSources
from ..text.keywords import keywords
from ..text.names import name_key
from ..text.normalize import has_chinese
from ..text.words import first_sentences, words
from .entries import Entry, person_of
from .statements import Statement, find_phrase, sentence_keywords

_BLANK_LINE = re.compile(r"\n\s*\n")
_MAX_ENTRY_TOKENS = 120
_QUOTED_TOKENS = 30


class World:
    """All the entries of a job, by work."""

    def __init__(self, entries: Sequence[Entry] = ()) -> None:
        self.entries = entries
        self._by_work: dict[str | None, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._by_work[entry.work].append(entry)

    def entries_of(self, works: Sequence[str]) -> list[Entry]:
        """Return the entries that apply to a character of these works."""
        return [entry for work in (None, *works) for entry in self._by_work.get(work, ())]


def build_world(facts: Sequence[FactSpec], sources: ParsedSources, roster: Roster) -> World:
    """Raises `BadInput` for an unknown name or work, and for secret lore that has no fact."""
    of_cards = list(_lorebooks(sources, roster))
    if not facts and not sources.lore and not of_cards:
        return World()
    works = sorted({work for speaker in roster.speakers for work in roster.works(speaker)})
    of_job = [_fact(spec, roster, works, f"facts.{number}") for number, spec in enumerate(facts)]
    restricted = [fact for fact in of_job if _is_restricted(fact)]
    lore = [_lore(entry, roster, works) for entry in sources.lore]
    lore = _linked([*lore, *(entry for _, entry in of_cards)], restricted)
    as_written = [*sources.lore, *(written for written, _ in of_cards)]
    claimed = {fact.id for fact in of_job if fact.known_by is not None}
    for written, entry in zip(as_written, lore, strict=True):
        if written.is_secret and claimed.isdisjoint(entry.stated_facts):
            raise _unclaimed_secret_error(written)
    of_job = [_with_further_clauses(fact, lore) if fact.is_secret else fact for fact in of_job]
    # A row of a "Known by" table is a fact too, unless one of the job's speaks for it.
    rows = [entry for entry in lore if entry.is_fact]
    lore = [
        entry if entry.is_fact else linked
        for entry, linked in zip(lore, _linked(lore, rows), strict=True)
    ]
    entries = [*of_job, *lore]
    line_ids = _lines_that_tell(entries, roster.lines, card_files(sources))
    entries = [replace(entry, line_ids=line_ids[index]) for index, entry in enumerate(entries)]
    return World([piece for entry in entries for piece in _pieces(entry)])


def card_files(sources: ParsedSources) -> set[str]:
    """Return the files that present characters, and have no scenes or chapters of the story."""
    return {file.path for file in sources.files if file.format in ("card", "characters")}


def _is_restricted(entry: Entry) -> bool:
    return entry.is_fact and (entry.known_by is not None or entry.chapter is not None)


def _fact(spec: FactSpec, roster: Roster, works: Sequence[str], where: str) -> Entry:
    work = resolve_name(f"{where}.work", "work", spec.work, works) if spec.work else None
    known_by = None
    if spec.known_by is not None:
        known_by = []
        for name in spec.known_by:
            people = _people_called(name, roster, f"{where}.known_by")
            if not people:
                names = [speaker.name for speaker in roster.speakers]
                raise unknown_name_error(f"{where}.known_by", "character", name, names)
            known_by += people
    return Entry(
        text=spec.text,
        work=work,
        known_by=known_by,
        chapter=spec.chapter,
        is_fact=True,
        is_secret=spec.is_secret,
        secret_until=spec.secret_until,
        giveaways=spec.giveaways,
    )


def _lore(written: WrittenLore, roster: Roster, works: Sequence[str]) -> Entry:
    """Lore may name people who have no lines, and so are nobody in the cast."""
    work = written.work and resolve_name(written.file, "work", written.work, works)
    known_by = None
    if written.known_by is not None:
        where = f"{written.file}:{written.file_line}"
        known_by = [key for name in written.known_by for key in _people_called(name, roster, where)]
    return Entry(
        text=written.text,
        work=work,
        keys=written.keys,
        constant=written.constant,
        known_by=known_by,
        chapter=written.chapter,
        is_fact=written.known_by is not None,
    )


def _lorebooks(sources: ParsedSources, roster: Roster) -> Iterator[tuple[WrittenLore, Entry]]:
    """Yield the entries of the cards' lorebooks. Each is known to its card's character alone."""
    books = {key: book for key, card in sources.cards.items() if (book := lorebook(card))}
    if not books:
        return
    cards = card_files(sources)
    paragraphs = {(line.work, line.text): line for line in roster.lines if line.file in cards}
    people = {
        (work, name_key(name)): person_of(speaker)
        for speaker in roster.speakers
        for work in roster.works(speaker)
        for name in (*speaker.aliases, speaker.name)
    }
    for (work, name), book in books.items():
        owner = people.get((work, name_key(name)))
        for number, (text, fields) in enumerate(book, 1):
            line = paragraphs.get((work, _paragraphs(text)[0]))
            written = replace(
                lorebook_entry(text, fields, number), file=line.file if line else name
            )
            entry = Entry(
                text=text,
                work=work,
                keys=written.keys,
                constant=written.constant,
                known_by=[owner] if owner else [],
                chapter=line.chapter if line else None,
            )
            yield written, entry


def _people_called(name: str, roster: Roster, where: str) -> list[str]:
    """Return those of a name, or else the one whose name has it as a part."""
    found = roster.find(name, required=False)
    if not found:
        found = [speaker for speaker in roster.speakers if _is_part_of_name(name, speaker)]
        names = sorted({speaker.name for speaker in found})
        if len(names) > 1:
            raise BadInput(f"{where}: '{name}' could be {' or '.join(names)}; give the whole name")
    return sorted(set(map(person_of, found)))


def _is_part_of_name(part: str, speaker: Character) -> bool:
    if has_chinese(part):
        return part in speaker.name
    return bool(words(part)) and set(words(part)) <= set(words(speaker.name))


def _linked(lore: Sequence[Entry], facts: Sequence[Entry]) -> list[Entry]:
    """Return the lore, each entry with the ids of those of the facts that it states."""
    statements = [Statement(fact.text) for fact in facts]
    linked = []
    for entry in lore:
        sentences = sentence_keywords(entry.text) if facts else []
        stated = [
            fact.id
            for fact, statement in zip(facts, statements, strict=True)
            if _may_concern(fact, entry.work)
            if statement.is_in(sentences) or find_phrase(entry.text, fact.giveaways or ())
        ]
        if stated:
            entry = replace(entry, stated_facts=[*entry.stated_facts, *stated], is_fact=False)
        linked.append(entry)
    return linked


def _with_further_clauses(secret: Entry, lore: Sequence[Entry]) -> Entry:
    """In "He is Ann's brother, and she hides him", the first clause is as secret as the second.

    That does not hold for a clause that other lore tells too.
    """
    secret_id = secret.id
    statement = secret.statement()
    keepers = keywords(" ".join(person.rpartition("/")[2] for person in secret.known_by or ()))
    clauses = {
        clause
        for entry in lore
        if secret_id in entry.stated_facts
        for clause in statement.clauses_beside(entry.text)
        if keywords(clause) & keepers and keywords(clause) - keepers
    }
    if not clauses:
        return secret
    told = [sentence_keywords(entry.text) for entry in lore if not entry.stated_facts]
    untold = [clause for clause in clauses if not any(map(Statement(clause).is_in, told))]
    return replace(secret, further_clauses=sorted(untold))


def _may_concern(fact: Entry, work: str | None) -> bool:
    return fact.work is None or work is None or fact.work == work


def _lines_that_tell(
    entries: Sequence[Entry], lines: Sequence[Line], cards: set[str]
) -> list[list[str]]:
    """Return for each entry the ids of the lines to hide from those who may not say it.

    A scene in which a secret comes out goes whole, since its other lines ("Why hide him?") tell it
    too. Before its `secret_until`, the writer says that it does not come out.
    """
    hidden: list[list[str]] = [[] for _ in entries]
    facts = {index: entry for index, entry in enumerate(entries) if _is_restricted(entry)}
    if not facts:
        return hidden
    statements = {index: fact.statement() for index, fact in facts.items()}
    # A card's lorebook is among its lines as well, paragraph by paragraph.
    stated_by_paragraph = {
        paragraph: entry.stated_facts
        for entry in entries
        if entry.stated_facts
        for paragraph in _paragraphs(entry.text)
    }
    scenes: dict[tuple[str, str], set[int]] = defaultdict(set)
    for line in lines:
        sentences = sentence_keywords(line.text, line.speaker)
        stated = stated_by_paragraph.get(line.text, ())
        for index, fact in facts.items():
            if not _may_concern(fact, line.work):
                continue
            states = statements[index].is_in(sentences) or (bool(stated) and fact.id in stated)
            gives_away = bool(fact.giveaways) and find_phrase(line.text, fact.giveaways or ())
            if states or gives_away:
                hidden[index].append(line.line_id)
                is_keeper = f"{line.work}/{line.speaker}" in (fact.known_by or ())
                if (states or is_keeper) and line.file not in cards and _may_reveal(line, fact):
                    scenes[line.work, line.scene].add(index)
    for line in lines:
        for index in scenes.get((line.work, line.scene), ()):
            hidden[index].append(line.line_id)
    return [list(dict.fromkeys(line_ids)) for line_ids in hidden]


def _paragraphs(text: str) -> list[str]:
    return [paragraph.strip() for paragraph in _BLANK_LINE.split(text)]


def _may_reveal(line: Line, fact: Entry) -> bool:
    return fact.is_secret and (fact.secret_until is None or line.chapter is None)


def _pieces(entry: Entry) -> Iterator[Entry]:
    """Cut long lore between its sentences, so that a prompt takes only the part that matters."""
    if entry.is_fact:
        yield entry
        return
    rest = " ".join(entry.text.split())
    while rest:
        piece = first_sentences(rest, _MAX_ENTRY_TOKENS)
        if not rest.startswith(piece):
            piece = piece.removesuffix("…")
        yield replace(entry, text=piece)
        rest = rest[len(piece) :].lstrip()


def _unclaimed_secret_error(entry: WrittenLore) -> BadInput:
    opening = first_sentences(" ".join(entry.text.split()), _QUOTED_TOKENS)
    quoted = json.dumps(opening, ensure_ascii=False)
    return BadInput(
        f"{entry.file}:{entry.file_line}: this lore is marked secret, and no fact says who knows "
        "it. Take the mark off, or state it in the job file, in the lore's own words:\n"
        "facts:\n"
        f"  - text: {quoted}\n"
        "    known_by: [NAME]\n"
        "    secret: true  # or secret_until: CHAPTER"
    )
