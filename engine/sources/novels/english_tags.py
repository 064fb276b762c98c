"""Parsing what English narration says about who speaks: speech tags and clauses' subjects."""

import re
from dataclasses import dataclass

from .paragraphs import NARRATOR, Paragraph

_SPEECH_VERB = (
    r"(?:sa(?:id|ys?|ying)|(?:repli|cri)e[ds]|(?:ask|answer|return|exclaim|add|remark|whisper|shout"
    r"|mutter|murmur|repeat|call|scream|sigh|laugh|interrupt|rejoin|retort|demand|protest|growl"
    r"|shriek|plead|respond|insist|suggest|explain|stammer|gasp|groan|roar|yell|snarl|persist|assent"
    r"|echo|hiss|warn|offer|comment|falter|pant|bellow|grunt|snort|prompt|counter)(?:ed|s)"
    r"|(?:continu|observ|[ei]nquir|declar|resum|agre|announc|urg|pursu|interpos|grumbl|mumbl|mus"
    r"|conclud|ventur|ejaculat|chuckl|breath)e[ds]|snapped|sobbed|admitted|begged|thought|began"
    r"|went on|put in|broke in|told|spoke|quoth|sang|shouting|adding|crying|exclaiming)\b"
)
# Words that have a capital only because they open a sentence.
_COMMON_OPENER = (
    r"(?:The|An?|And|But|Then|So|He|She|It|They|We|You|His|Her|Their|My|Its|This|That|There|Here"
    r"|When|While|As|At|In|On|After|Before|If|For|With|Now|Yet|However|No|Not|Nothing|Nobody|Some\w*"
    r"|Every\w*|One|All|What|Who|Which|How|To|By|Of|Our|These|Those|Though|Just|Still|Presently)\b"
)
NAME = re.compile(
    r"(?:(?:Mrs?|Ms|Dr|St)\. ){0,2}"
    rf"(?!{_COMMON_OPENER})[A-ZÀ-Þ][a-zß-ÿ'’]?[\w-]{{1,40}}"
    r"(?: (?:de |van |von |St\. )?[A-ZÀ-Þ][\w-]{1,40}){0,2}\b(?!['’]s)"
)
"""Matches up to three capitalised words, such as `Mr. Tarn`, but no possessive."""
# `she`, `poor Odile` or `her old aunt`.
_PERSON = (
    rf"\b(?:(?P<pronoun>[Ss]he|[Hh]e|I|[Ii]t|[Tt]hey)\b"
    rf"|(?:(?:[Tt]he|poor|old|little|young) ){{0,3}}"
    rf"(?P<name>{NAME.pattern})|(?P<phrase>(?:[Tt]he|[Hh]is|[Hh]er|[Mm]y|[Tt]heir|an?|one) "
    r"(?:(?:old|young|little|other|poor|first|second) )?[a-z]+))"
)
_ADVERB = r"(?: (?:\w+ly|very|then|had|now|soon|afterwards|again|thus|would|at last|at length))"
_NOT_AFTER_TITLE = r"(?<!Mr|Dr|St|Ms)(?<!Mrs)"

# `said Odile`
_VERB_THEN_PERSON = re.compile(rf"\W{{0,3}}{_SPEECH_VERB}(?: out)? {_PERSON}")
# `Odile quietly said`
_PERSON_THEN_VERB = re.compile(rf"{_PERSON}{_ADVERB}{{0,2}} {_SPEECH_VERB}")
# A person at the start of a sentence or a clause: `and Odile turned`.
_CLAUSE_SUBJECT = re.compile(
    rf"(?:^\W{{0,3}}|{_NOT_AFTER_TITLE}[.!?;:](?: |--|—)|, (?=[Ss]?he |I )"
    r"|\b(?:[Aa]nd|[Bb]ut|[Ww]hen|[Tt]hen|So|Here|while|which|(?:at last|at length),?) )"
    rf"{_PERSON}(?=,? [a-z])"
)
# `Odile, who`
_RELATIVE_SUBJECT = re.compile(rf"{_PERSON}, who\b")
# `said he to Odile`, `turning to Odile`
_LISTENER = re.compile(
    rf"\b(?:{_SPEECH_VERB}(?: [\w.]+){{0,2}} to|turn(?:ed|ing) to(?:wards?)?|address(?:ed|ing)) "
    rf"{_PERSON}"
)
_ANY_SPEECH_VERB = re.compile(rf"\b(?:{_SPEECH_VERB}|say\b|addressed\b)")
_PASSIVE_SPEAKER = re.compile(rf"\b(?:accosted|addressed|interrupted|answered) by {_PERSON}\W*$")
_ABOUT_TO_SPEAK = re.compile(r"\b(?:began|continued|went on|resumed)(?: again| thus)?\.$")
_CONTINUING_VERB = re.compile(r"\b(?:add|continu|resum|pursu)ed\b|went on")
_SENTENCE_BREAK = re.compile(rf"{_NOT_AFTER_TITLE}[.!?](?: |--|—)")
_GENDERED_NOUNS = {
    "he": re.compile(r"\b(?:father|husband|brother|uncle|son|nephew|man|gentleman|boy)$"),
    "she": re.compile(r"\b(?:mother|wife|sister|aunt|daughter|niece|woman|lady|ladyship|girl)$"),
}

_MAX_INNER_TAG_CHARS = 60
_MAX_SENTENCE_CHARS = 500
_MAX_CHARS_AFTER_VERB = 25


@dataclass(frozen=True)
class Mention:
    """A person referred to by name, by pronoun, or by a phrase such as `her aunt`.

    A phrase may imply a pronoun too.
    """

    name: str | None = None
    pronoun: str | None = None
    phrase: str | None = None
    continues: bool = False
    """The verb, such as `added`, says that they were speaking already."""


def speech_tag(paragraph: Paragraph, index: int) -> Mention | None:
    """Return who the narration on either side of a quotation says is speaking."""
    after = paragraph.narration_after(index)
    match = _VERB_THEN_PERSON.match(after)
    # After a full stop, `Odile said` starts a sentence of its own.
    if not match and not paragraph.quotes[index].text.endswith("."):
        match = _PERSON_THEN_VERB.match(after.lstrip(",-—( "))
    if match and match.string.startswith(" that ", match.end()) and match.string[0].isupper():
        match = None  # `Odile replied that it was` reports another speech.
    if match:
        return _to_mention(match)
    before = paragraph.narration_before(index)
    if index and _is_inner_tag(before):
        return None
    return introduced_speaker(before)


def introduced_speaker(narration: str) -> Mention | None:
    """Return the subject of a last sentence that has a verb of speech and leads into a quote."""
    sentence = _SENTENCE_BREAK.split(narration[-_MAX_SENTENCE_CHARS:])[-1]
    if passive := _PASSIVE_SPEAKER.search(sentence):
        return _to_mention(passive)
    verbs = list(_ANY_SPEECH_VERB.finditer(sentence))
    if not verbs or (sentence[-1] in ".!?)" and not _ABOUT_TO_SPEAK.search(sentence)):
        return None
    verb_end = verbs[-1].end()
    if sentence[-1].isalnum() and len(sentence) - verb_end > _MAX_CHARS_AFTER_VERB:
        return None
    matches = [
        match
        for pattern in (_CLAUSE_SUBJECT, _RELATIVE_SUBJECT, _PERSON_THEN_VERB)
        for match in pattern.finditer(sentence[:verb_end])
    ]
    # In `and when Odile had gone, said`, the verb is not Odile's.
    if sentence[: verbs[-1].start()].endswith(", "):
        matches = [match for match in matches if not match[0].lower().startswith("wh")]
    matches.sort(key=lambda match: match.end())
    people = [mention for mention in map(_to_mention, matches) if mention.name or mention.pronoun]
    return people[-1] if people else None


def clause_subjects(narration: str) -> list[Mention]:
    """Return the people whom the narration's clauses are about, leaving out bare pronouns."""
    mentions = map(_to_mention, _CLAUSE_SUBJECT.finditer(narration))
    return [mention for mention in mentions if mention.name or mention.phrase]


def first_subject(narration: str) -> Mention | None:
    """Return the person with whom narration opens, even if by a pronoun."""
    match = _CLAUSE_SUBJECT.match(narration)
    return _to_mention(match) if match else None


def spoken_to(narration: str) -> Mention | None:
    """Return the listener in a tag such as `said she to Odile`."""
    match = _LISTENER.search(narration[:_MAX_INNER_TAG_CHARS])
    return _to_mention(match) if match else None


def after_first_sentence(narration: str) -> str:
    """Return all but the first sentence."""
    return "".join(_SENTENCE_BREAK.split(narration, maxsplit=1)[1:])


def _is_inner_tag(narration: str) -> bool:
    """Tell whether narration only interrupts a speech, and so is the earlier quotation's tag."""
    if len(narration) >= _MAX_INNER_TAG_CHARS or _SENTENCE_BREAK.search(narration):
        return False
    return bool(_VERB_THEN_PERSON.match(narration))


def _to_mention(match: re.Match[str]) -> Mention:
    if match["name"]:
        return Mention(name=match["name"])
    if match["pronoun"] == "I":
        return Mention(name=NARRATOR)
    continues = bool(_CONTINUING_VERB.search(match[0]))
    if match["pronoun"]:
        return Mention(pronoun=match["pronoun"].lower(), continues=continues)
    phrase = match["phrase"].lower()
    implied = (pronoun for pronoun, nouns in _GENDERED_NOUNS.items() if nouns.search(phrase))
    return Mention(pronoun=next(implied, None), phrase=phrase, continues=continues)
