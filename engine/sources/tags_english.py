"""Who speaks in an English novel: by speech tag, pronoun and the taking of turns."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from .prose import Paragraph

NARRATOR = "Narrator"

_VERB = (
    r"(?:sa(?:id|ys?|ying)|(?:repli|cri)e[ds]|(?:ask|answer|return|exclaim|add|remark|whisper|shout"
    r"|mutter|murmur|repeat|call|scream|sigh|laugh|interrupt|rejoin|retort|demand|protest|growl"
    r"|shriek|plead|respond|insist|suggest|explain|stammer|gasp|groan|roar|yell|snarl|persist|assent"
    r"|echo|hiss|warn|offer|comment|falter|pant|bellow|grunt|snort|prompt|counter)(?:ed|s)"
    r"|(?:continu|observ|[ei]nquir|declar|resum|agre|announc|urg|pursu|interpos|grumbl|mumbl|mus"
    r"|conclud|ventur|ejaculat|chuckl|breath)e[ds]|snapped|sobbed|admitted|begged|thought|began"
    r"|went on|put in|broke in|told|spoke|quoth|sang)\b"
)
_MALE = "Mr|Sir|Lord|Colonel|Captain|Master|Uncle|King|Prince|Duke|Father|Monsieur|General|Major"
_FEMALE = "Mrs|Miss|Ms|Lady|Aunt|Queen|Princess|Duchess|Madame?|Mother|Sister"
_NOT_NAME = (
    r"(?!(?:The|An?|And|But|Then|So|He|She|It|They|We|You|His|Her|Their|My|Its|This|That|There|Here"
    r"|When|While|As|At|In|On|After|Before|If|For|With|Now|Yet|However|No|Not|Nothing|Nobody|Some\w*"
    r"|Every\w*|One|All|What|Who|Which|How|To|By|Of|Our|These|Those|Though|Just|Still|Presently)\b)"
)
_NAME = (
    rf"(?:(?:Mrs?|Ms|Dr|St)\. )?{_NOT_NAME}[A-ZÀ-Þ][a-zß-ÿ'’]?[\w-]+"
    r"(?: (?:de |van |von )?[A-ZÀ-Þ][\w-]+){0,2}\b(?!['’]s)"
)
_WHO = (
    rf"\b(?:(?P<pronoun>[Ss]he|[Hh]e|I|[Ii]t|[Tt]hey)\b|(?:(?:[Tt]he|poor|old|little|young) ){{0,3}}"
    rf"(?P<name>{_NAME})|(?P<other>(?:[Tt]he|[Hh]is|[Hh]er|[Mm]y|[Tt]heir|an?|one) "
    r"(?:(?:old|young|little|other|poor|first|second) )?[a-z]+))"
)
_AUXILIARY = (
    r"(?: (?:\w+ly|then|had|now|only|soon|again|thus|would|at last|at length|soon afterwards))"
)
_INVERTED = re.compile(rf"[\W]{{0,3}}{_VERB}(?: out)? {_WHO}")
_DIRECT = re.compile(rf"{_WHO}{_AUXILIARY}{{0,2}} {_VERB}")
_SUBJECT = re.compile(rf"(?:^|[,;] (?:and |but |when |so )?|^(?:And|But|Then|So|Here|When) ){_WHO}")
_SPEAKS = re.compile(rf"\b{_VERB}")
_SENTENCE = re.compile(r"(?<!Mr)(?<!Mrs)(?<!Dr)(?<!St)(?<!Ms)[.!?] ")
_PRONOUN = re.compile(r"\b(?:([Hh]e|[Hh]is|himself)|[Ss]he|[Hh]er|herself)\b")
_KIN = {
    "he": re.compile(r"\b(?:father|husband|brother|uncle|son|nephew|man|gentleman|boy)$"),
    "she": re.compile(r"\b(?:mother|wife|sister|aunt|daughter|niece|woman|lady|ladyship|girl)$"),
}
_VAGUE = re.compile(r".*\b(?:other|latter|former|first|second|lady|gentleman|man|woman|voice|girl)")


@dataclass(frozen=True)
class _Tag:
    """What narration says of a speaker: a name, or only that it is `he`, `she` or someone else."""

    name: str | None = None
    pronoun: str | None = None
    phrase: str | None = None


@dataclass
class _Floor:
    """The state of the conversation: who spoke last, and who was last the subject."""

    turns: list[str | None] = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)


def attribute_english(book: list[Paragraph]) -> None:
    """Give each quotation its speaker where the text settles it."""
    tags = [[_tag(each, index) for index in range(len(each.quotes))] for each in book]
    flat = [tag for found in tags for tag in found if tag]
    names = Counter(tag.name for tag in flat if tag.name)
    phrases = Counter(tag.phrase for tag in flat if tag.phrase and tag.phrase.startswith("the "))
    known = {name: f"Mr. {name}" if f"Mr. {name}" in names else name for name in names}
    known |= {
        phrase: phrase.title()
        for phrase, count in phrases.items()
        if count >= 5 and not _VAGUE.fullmatch(phrase)
    }
    genders = _genders(book, known)
    floor, above = _Floor(), None
    for paragraph, found in zip(book, tags, strict=True):
        if above and above.chapter != paragraph.chapter:
            floor, above = _Floor(), None
        if paragraph.quotes:
            _attribute(paragraph, found, above, floor, known, genders)
        else:
            floor.subjects += _subjects(paragraph.text, known)
            if len(paragraph.text) > 200:
                floor.turns = []
        above = paragraph


def _attribute(
    paragraph: Paragraph,
    tags: list[_Tag | None],
    above: Paragraph | None,
    floor: _Floor,
    known: dict[str, str],
    genders: dict[str, str],
) -> None:
    quotes = paragraph.quotes
    open_quote = (
        above.quotes[-1] if above and above.quotes and not above.quotes[-1].closed else None
    )
    if open_quote and quotes[0].start == 0 and not any(tags):
        for quote in quotes:
            quote.speaker = open_quote.speaker
        return
    before, last = [None, None, *floor.turns[-2:]][-2:]
    answering = before if before != last and above and above.quotes else None
    lead = _subjects(paragraph.gap(0), known)
    named = [tag and known.get(tag.name or tag.phrase or "", tag.name) for tag in tags]
    tag = next(filter(None, tags), None)
    speaker = next(filter(None, named), None)
    if speaker:
        pass
    elif tag and tag.pronoun in ("he", "she") and not tag.phrase:
        inner = [] if lead or not (above and above.quotes) else [answering]
        recent = [*lead[::-1], *inner, *floor.subjects[:-5:-1]]
        speaker = next((name for name in recent if name and genders.get(name) == tag.pronoun), None)
        if not lead and above and above.quotes and speaker == last and before != last:
            speaker = None
    elif tag:
        fits = answering and tag.pronoun and genders.get(answering) == tag.pronoun
        speaker = answering if fits else None
    elif paragraph.gap(0):
        speaker = lead[-1] if len(set(lead)) == 1 and paragraph.gap(0)[-1] in ",:-—" else None
    elif above and not above.quotes:
        introduced = _subjects(_SENTENCE.split(above.text)[-1], known)
        speaker = introduced[0] if introduced and above.text[-1] in ",:-—" else None
    else:
        speaker = answering
    if speaker and not any(named) and _addresses(paragraph, speaker):
        speaker = None
    for index, (quote, name) in enumerate(zip(quotes, named, strict=True)):
        speaker = quote.speaker = name or speaker
        floor.subjects += _subjects(paragraph.gap(index), known)
    floor.turns.append(speaker)
    floor.subjects += [speaker] if speaker else []


def _tag(paragraph: Paragraph, index: int) -> _Tag | None:
    before, after = paragraph.gap(index), paragraph.gap(index + 1)
    quote = paragraph.quotes[index]
    match = _INVERTED.match(after)
    if not match and (quote.text[-1] != "." or index + 1 == len(paragraph.quotes)):
        match = _DIRECT.match(after.lstrip(",-—( "))
    if not match and before[-1:] in (",", ":", "-", "—") and not _INVERTED.match(before):
        sentence = _SENTENCE.split(before[-400:])[-1]
        direct = [each for each in _DIRECT.finditer(sentence) if not each["other"]]
        match = direct[-1] if direct else _SPEAKS.search(sentence) and _SUBJECT.search(sentence)
    if not match:
        return None
    if match["name"] or match["pronoun"] == "I":
        return _Tag(name=match["name"] or NARRATOR)
    if match["pronoun"]:
        return _Tag(pronoun=match["pronoun"].lower())
    phrase = match["other"].lower()
    return _Tag(None, next((key for key, kin in _KIN.items() if kin.search(phrase)), None), phrase)


def _subjects(narration: str, known: dict[str, str]) -> list[str]:
    """The known speakers who are the subjects of its sentences."""
    matches = (_SUBJECT.search(sentence) for sentence in _SENTENCE.split(narration))
    return [known[match["name"]] for match in matches if match and match["name"] in known]


def _genders(book: list[Paragraph], known: dict[str, str]) -> dict[str, str]:
    """By title, or else by the pronoun that most often comes next after the name."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    names = re.compile(_NAME)
    for paragraph in book:
        for narration in map(paragraph.gap, range(len(paragraph.quotes) + 1)):
            for name in names.finditer(narration):
                pronoun = _PRONOUN.search(narration, name.end(), name.end() + 60)
                if name[0] in known and pronoun:
                    votes[known[name[0]]]["he" if pronoun[1] else "she"] += 1
    genders = {name: counts.most_common(1)[0][0] for name, counts in votes.items()}
    for name in known.values():
        for pronoun, titles in (("he", _MALE), ("she", _FEMALE)):
            if re.match(rf"(?:{titles})\b", name):
                genders[name] = pronoun
    return genders


def _addresses(paragraph: Paragraph, name: str) -> bool:
    """People do not call themselves by name."""
    return any(name in quote.text for quote in paragraph.quotes)
