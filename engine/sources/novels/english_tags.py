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
ANY_NAME = re.compile(NAME.pattern.removesuffix("(?!['’]s)"))
"""Matches the name in a possessive too."""
_OWNER = rf"(?P<owner>{ANY_NAME.pattern})['’]s"
# `she`, `poor Odile`, `her old aunt` or `Odile's aunt`.
_PERSON = (
    rf"\b(?:(?P<pronoun>[Ss]he|[Hh]e|I|[Ii]t|[Tt]hey)\b"
    rf"|(?:(?:[Tt]he|poor|old|little|young) ){{0,3}}"
    rf"(?:{_OWNER} (?P<owned>[a-z]+(?: voice)?)|(?P<name>{NAME.pattern}))"
    r"|(?P<phrase>(?:[Tt]he|[Hh]is|[Hh]er|[Mm]y|[Tt]heir|an?|one) "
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
    r"|\b(?:[Aa]nd|[Bb]ut|[Ww]hen|[Tt]hen|So|Here|while|which|[Aa]t (?:last|length),?) )"
    rf"{_PERSON}(?=,? [a-z])"
)
# `Odile, who`
_RELATIVE_SUBJECT = re.compile(rf"{_PERSON}, who\b")
# `when it was over, Odile rose`
_MAIN_CLAUSE_SUBJECT = re.compile(
    rf"\b(?:[Ww]hen|[Ww]hile|[Aa]s|[Aa]fter|[Bb]efore) [^,;:]+, {_PERSON}(?= (?!and |or )[a-z])"
)
# `a cry of “Oh!” from Odile`
_FROM_PERSON = re.compile(rf"(?:came )?from {_PERSON}")
# `she heard Odile say`
_OVERHEARD = re.compile(
    rf"\b(?:over)?hear(?:d|s|ing)? (?:{_PERSON}|him|her|them|one|some ?\w+)(?: of \w+(?: \w+)?)? "
    r"(?:say|ask|call|cry|shout|whisper|mutter|exclaim|remark|answer|reply)(?:ing)?\b"
    r"(?:(?!and |but )[\w ]){0,30}\W*$"
)
# `Then came a voice`, but not `in a low voice`, which says how someone speaks.
_VOICE = re.compile(
    r"(?:^|[,;:] |\b(?:came|comes|rose|was|were|heard?|hears|and|then|by) )"
    rf"(?:[Aa]n?|[Aa]nother|(?:[Tt]he )?{_OWNER}|[Tt]he) "
    r"(?:(?!in |with |his |her )[a-z]+,? ){0,3}"
    r"(?:voices?|chorus|(?:cry|cries|shouts?|exclamations?) of)\b"
)
# `all that Odile said` tells of other words than those which follow.
_RELATIVE_CLAUSE = re.compile(
    r"\b(?:(?:\w*things?|all|words?)(?: that| which)?|what(?:ever)?|whom|than) "
    rf"{_PERSON}{_ADVERB}{{0,2}} {_SPEECH_VERB}(?=[,;:]|$| to \w+)"
)
_ADVERBS_THEN_VERB = re.compile(rf"{_ADVERB}{{0,2}} {_SPEECH_VERB}")
# `said he to Odile`, `turning to Odile`
_LISTENER = re.compile(
    rf"\b(?:{_SPEECH_VERB}(?: [\w.]+){{0,2}} to|turn(?:ed|ing) to(?:wards?)?|address(?:ed|ing)) "
    rf"{_PERSON}"
)
# `; and Odile called`
_NEW_CLAUSE = re.compile(rf"[,;] (?:and|but) {_PERSON_THEN_VERB.pattern}")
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
    is_indirect: bool = False
    """The name, as in `from Odile`, need not be a person's, so it makes no new speaker."""


SOMEONE = Mention(phrase="someone")
"""A speaker of whom the narration says only that they are not the one it was about."""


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
    if (source := _FROM_PERSON.match(after)) and source["name"]:
        return Mention(name=source["name"], is_indirect=True)
    before = paragraph.narration_before(index)
    if index and _is_inner_tag(before):
        return None
    return introduced_speaker(before)


def introduced_speaker(narration: str) -> Mention | None:
    """Return the subject of a last sentence that has a verb of speech and leads into a quote."""
    sentence = last_sentence(narration)
    if passive := _PASSIVE_SPEAKER.search(sentence):
        return _to_mention(passive)
    if not sentence or (sentence[-1] in ".!?)" and not _ABOUT_TO_SPEAK.search(sentence)):
        return None
    if heard := _OVERHEARD.search(sentence):
        return _to_mention(heard) if heard["name"] or heard["phrase"] else SOMEONE
    sentence = _RELATIVE_CLAUSE.sub("it", sentence)
    return _subject_of_speech_verb(sentence) or _owner_of_voice(sentence)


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


def last_sentence(narration: str) -> str:
    """Return the last sentence, or the end of a very long one."""
    return _SENTENCE_BREAK.split(narration[-_MAX_SENTENCE_CHARS:])[-1]


def _subject_of_speech_verb(sentence: str) -> Mention | None:
    verbs = list(_ANY_SPEECH_VERB.finditer(sentence))
    if not verbs:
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
    matches += _MAIN_CLAUSE_SUBJECT.finditer(sentence[:verb_end])
    matches.sort(key=lambda match: match.end())
    for match in reversed(matches):
        mention = _to_mention(match)
        # `the door` may be a clause's subject too, so `the porter` counts only next to the verb.
        speaks = _ADVERBS_THEN_VERB.fullmatch(sentence, match.end(), verb_end)
        if mention.name or mention.pronoun or speaks:
            return mention
    return None


def _owner_of_voice(sentence: str) -> Mention | None:
    """Return who is heard in a last clause such as `then came a voice`."""
    voice = _VOICE.search(sentence.rpartition(";")[2].strip())
    if not voice:
        return None
    return _owner(voice) if voice["owner"] else SOMEONE


def _is_inner_tag(narration: str) -> bool:
    """Tell whether narration only interrupts a speech, and so is the earlier quotation's tag."""
    if _SENTENCE_BREAK.search(narration) or not _VERB_THEN_PERSON.match(narration):
        return False
    if narration.endswith(";"):
        return True
    return len(narration) < _MAX_INNER_TAG_CHARS and not _NEW_CLAUSE.search(narration)


def _owner(match: re.Match[str]) -> Mention:
    return Mention(name=match["owner"], is_indirect=True)


def _to_mention(match: re.Match[str]) -> Mention:
    if match["name"]:
        return Mention(name=match["name"])
    if match["owner"] and match["owned"].endswith("voice"):
        return _owner(match)
    if match["pronoun"] == "I":
        return Mention(name=NARRATOR)
    continues = bool(_CONTINUING_VERB.search(match[0]))
    if match["pronoun"]:
        return Mention(pronoun=match["pronoun"].lower(), continues=continues)
    phrase = (match["phrase"] or f"{match['owner']}'s {match['owned']}").lower()
    implied = (pronoun for pronoun, nouns in _GENDERED_NOUNS.items() if nouns.search(phrase))
    return Mention(pronoun=next(implied, None), phrase=phrase, continues=continues)
