"""What English narration says about who speaks: speech tags and the subjects of clauses."""

import re
from dataclasses import dataclass

from .prose import Paragraph

NARRATOR = "Narrator"

_VERB = (
    r"(?:sa(?:id|ys?|ying)|(?:repli|cri)e[ds]|(?:ask|answer|return|exclaim|add|remark|whisper|shout"
    r"|mutter|murmur|repeat|call|scream|sigh|laugh|interrupt|rejoin|retort|demand|protest|growl"
    r"|shriek|plead|respond|insist|suggest|explain|stammer|gasp|groan|roar|yell|snarl|persist|assent"
    r"|echo|hiss|warn|offer|comment|falter|pant|bellow|grunt|snort|prompt|counter)(?:ed|s)"
    r"|(?:continu|observ|[ei]nquir|declar|resum|agre|announc|urg|pursu|interpos|grumbl|mumbl|mus"
    r"|conclud|ventur|ejaculat|chuckl|breath)e[ds]|snapped|sobbed|admitted|begged|thought|began"
    r"|went on|put in|broke in|told|spoke|quoth|sang|shouting|adding|crying|exclaiming)\b"
)
_NOT_NAME = (
    r"(?!(?:The|An?|And|But|Then|So|He|She|It|They|We|You|His|Her|Their|My|Its|This|That|There|Here"
    r"|When|While|As|At|In|On|After|Before|If|For|With|Now|Yet|However|No|Not|Nothing|Nobody|Some\w*"
    r"|Every\w*|One|All|What|Who|Which|How|To|By|Of|Our|These|Those|Though|Just|Still|Presently)\b)"
)
NAME = (
    rf"(?:(?:Mrs?|Ms|Dr|St)\. )?{_NOT_NAME}[A-ZÀ-Þ][a-zß-ÿ'’]?[\w-]{{1,40}}"
    r"(?: (?:de |van |von )?[A-ZÀ-Þ][\w-]{1,40}){0,2}\b(?!['’]s)"
)
_WHO = (
    rf"\b(?:(?P<pronoun>[Ss]he|[Hh]e|I|[Ii]t|[Tt]hey)\b"
    rf"|(?:(?:[Tt]he|poor|old|little|young) ){{0,3}}"
    rf"(?P<name>{NAME})|(?P<other>(?:[Tt]he|[Hh]is|[Hh]er|[Mm]y|[Tt]heir|an?|one) "
    r"(?:(?:old|young|little|other|poor|first|second) )?[a-z]+))"
)
_ADVERB = r"(?: (?:\w+ly|very|then|had|now|soon|afterwards|again|thus|would|at last|at length))"
_INVERTED = re.compile(rf"\W{{0,3}}{_VERB}(?: out)? {_WHO}")
_DIRECT = re.compile(rf"{_WHO}{_ADVERB}{{0,2}} {_VERB}")
_SUBJECT = re.compile(
    r"(?:^\W{0,3}|(?<!Mr|Dr|St|Ms)(?<!Mrs)[.!?;:] |, (?=[Ss]?he |I )"
    rf"|\b(?:[Aa]nd|[Bb]ut|[Ww]hen|[Tt]hen|So|Here|while|which|(?:at last|at length),?) )"
    rf"{_WHO}(?=,? [a-z])"
)
_RELATIVE = re.compile(rf"{_WHO}, who\b")
_SPEAKS = re.compile(rf"\b(?:{_VERB}|say\b)")
_GOES_ON = re.compile(r"\b(?:add|continu|resum|pursu)ed\b|went on")
_SENTENCE = re.compile(r"(?<!Mr|Dr|St|Ms)(?<!Mrs)[.!?] ")
_KIN = {
    "he": re.compile(r"\b(?:father|husband|brother|uncle|son|nephew|man|gentleman|boy)$"),
    "she": re.compile(r"\b(?:mother|wife|sister|aunt|daughter|niece|woman|lady|ladyship|girl)$"),
}


@dataclass(frozen=True)
class Mention:
    """Someone by name, by pronoun, or by a phrase such as `her aunt`, which implies a pronoun."""

    name: str | None = None
    pronoun: str | None = None
    phrase: str | None = None
    goes_on: bool = False
    """The verb says that they were speaking already."""


def speech_tag(paragraph: Paragraph, index: int) -> Mention | None:
    """Who the narration on either side of that quotation says is speaking."""
    before, after = paragraph.gap(index), paragraph.gap(index + 1)
    match = _INVERTED.match(after)
    if not match and paragraph.quotes[index].text[-1] != ".":
        match = _DIRECT.match(after.lstrip(",-—( "))
    if match:
        return _mention(match)
    inside_speech = index and not _SENTENCE.search(before) and len(before) < 60
    return None if inside_speech and _INVERTED.match(before) else introduction(before)


def introduction(narration: str) -> Mention | None:
    """The subject of a last sentence that has a verb of speech and leads into a quotation."""
    sentence = last_sentence(narration)
    verbs = list(_SPEAKS.finditer(sentence))
    if not verbs or sentence[-1] in ".!?)":
        return None
    if sentence[-1].isalnum() and len(sentence) - verbs[-1].end() > 25:
        return None
    lead = sentence[: verbs[-1].end()]
    matches = [*_SUBJECT.finditer(lead), *_RELATIVE.finditer(lead), *_DIRECT.finditer(lead)]
    found = [_mention(match) for match in sorted(matches, key=lambda match: match.end())]
    people = [each for each in found if each.name or each.pronoun]
    return people[-1] if people else None


def subjects(narration: str) -> list[Mention]:
    """The people, other than pronouns, whom its clauses are about."""
    found = map(_mention, _SUBJECT.finditer(narration))
    return [each for each in found if each.name or each.phrase]


def last_sentence(narration: str) -> str:
    return _SENTENCE.split(narration[-500:])[-1]


def _mention(match: re.Match[str]) -> Mention:
    goes_on = bool(_GOES_ON.search(match[0]))
    if match["name"] or match["pronoun"] == "I":
        return Mention(name=match["name"] or NARRATOR)
    if match["pronoun"]:
        return Mention(pronoun=match["pronoun"].lower(), goes_on=goes_on)
    phrase = match["other"].lower()
    pronoun = next((key for key, kin in _KIN.items() if kin.search(phrase)), None)
    return Mention(None, pronoun, phrase, goes_on)
