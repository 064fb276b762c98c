"""How characters talk, found by counting: length, habits, forms of address and catchphrases."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from ...schemas.records import Line
from ..templates import Prompts
from ..text.address import addresses, clauses, name_words
from ..text.language import SUPPORTED_LANGUAGES, primary_language
from ..text.normalize import fold_case_and_script, has_chinese
from ..text.words import words
from .phrase_counts import MIN_OCCASIONS, count_catchphrases

MIN_SPEECHES = 10
"""Fewer speeches show no habits."""
_LONG_SPEECH_PERCENTILE = 0.9
_MIN_SHARE_OF_SPEECHES = 0.02
_MIN_RATE_RATIO = 1.5
_MIN_WORD_RATE_RATIO = 3
_MAX_ADDRESSES = 3
# A form of address belongs to a listener who gets this share of it.
_ONE_LISTENER_SHARE = 0.6
# With fewer words, a lack of contractions may be chance.
_MIN_WORDS_FOR_LACK = 400

# Each habit: its pattern in folded text, and the share of speeches that must have it.
_HABITS = {
    "questions": (re.compile(r"[?？]"), 0.35),
    "exclamations": (re.compile(r"[!！]"), 0.3),
    "pauses": (re.compile(r"\. ?\. ?\.|…"), 0.2),
    "contractions": (re.compile(r"n't\b|\b(?:i|you|we|they)'(?:m|re|ve|ll|d)\b"), 0.25),
    "dropped_g": (re.compile(r"\win'(?!\w)"), 0.1),
    "thou": (re.compile(r"\b(?:thou|thee|thy)\b"), 0.15),
    "ye": (re.compile(r"\bye\b"), 0.15),
}
_CHINESE_SELF = "俺|咱|朕|寡人|洒家|在下|贫[僧道尼]|老[夫身朽衲]|奴[家婢才]|本[宫座官王]|小生"
# As in 我老孙, "I, old Sun".
_CHINESE_OWN_NAME = re.compile(r"[我俺](老\w)")
_CHINESE_PARTICLE = re.compile(r"([哩呀啊哪罢吧呢嘛啦喽哦耶矣乎哉喵])[，。！？]")


@dataclass(frozen=True)
class SpeechCounts:
    """What counting shows of one speaker. Too few speeches show nothing but catchphrases."""

    catchphrases: list[str] = field(default_factory=list)
    usual_words: int = 0
    """The median length of a speech. A Chinese character counts as a word."""
    most_words: int = 0
    """The length that nine speeches in ten stay within."""
    habits: list[str] = field(default_factory=list)
    """The keys of `_HABITS` that they have more than others do, and `no_contractions`."""
    addresses: list[tuple[str, str | None]] = field(default_factory=list)
    """Their forms of address, each with its listener if it has just one. None is a name."""
    calls_self: list[str] = field(default_factory=list)
    """Their own words for "I", in Chinese."""
    particles: list[str] = field(default_factory=list)
    """The particles with which they end Chinese clauses more than others do."""


@dataclass
class _Tally:
    """The speeches of one speaker, or of all, and how many of them have each feature."""

    lengths: list[int] = field(default_factory=list)
    features: Counter[tuple[str, str]] = field(default_factory=Counter)

    def stands_out(self, feature: tuple[str, str], everyone: "_Tally", ratio: float) -> bool:
        """Whether a feature recurs, at `ratio` times the others' share of speeches or more."""
        count = self.features[feature]
        share = count / len(self.lengths)
        others = len(everyone.lengths) - len(self.lengths)
        others_share = (everyone.features[feature] - count) / max(others, 1)
        return _recurs(count, len(self.lengths)) and share >= ratio * others_share


def count_speech(script: Sequence[Line], speakers: Collection[str]) -> dict[str, SpeechCounts]:
    """Count how these speakers talk in the script's train lines, in a few passes for them all."""
    script = [line for line in script if line.split == "train"]
    names = name_words({line.speaker for line in script if line.speaker})
    catchphrases = count_catchphrases(script, speakers, names)
    forms = _forms_of_address(script, speakers, names)
    tallies, everyone = _tally(script)
    counts = {}
    for speaker in speakers:
        tally = tallies[speaker]
        lengths = sorted(tally.lengths)
        if len(lengths) < MIN_SPEECHES:
            counts[speaker] = SpeechCounts(catchphrases[speaker])
            continue
        counts[speaker] = SpeechCounts(
            catchphrases=catchphrases[speaker],
            usual_words=_rounded(lengths[len(lengths) // 2]),
            most_words=_rounded(lengths[int(len(lengths) * _LONG_SPEECH_PERCENTILE)]),
            habits=list(_habits(tally, everyone)),
            addresses=_usual_addresses(forms[speaker], len(lengths)),
            calls_self=_own_words("self", tally, everyone),
            particles=_own_words("particle", tally, everyone),
        )
    return counts


def describe_habits(counts: SpeechCounts, language: str, prompts: Prompts) -> str:
    """Put the counts into a few sentences, in a language whose habits are counted."""
    if primary_language(language) not in SUPPORTED_LANGUAGES:
        return ""
    return prompts.text("habits", language, counts=counts)


def _tally(script: Sequence[Line]) -> tuple[dict[str, _Tally], _Tally]:
    speeches = [line for line in script if line.speaker]
    own_names = Counter(
        name
        for line in speeches
        if has_chinese(line.text)
        for name in _CHINESE_OWN_NAME.findall(fold_case_and_script(line.text))
    )
    known = [name for name, count in own_names.items() if count >= MIN_OCCASIONS]
    self_words = re.compile("|".join([_CHINESE_SELF, *known]))
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    everyone = _Tally()
    for line in speeches:
        text = fold_case_and_script(line.text)
        features = [("habit", key) for key, (pattern, _) in _HABITS.items() if pattern.search(text)]
        if has_chinese(text):
            features += [("self", word) for word in set(self_words.findall(text))]
            features += [("particle", word) for word in set(_CHINESE_PARTICLE.findall(text))]
        length = len(words(text.replace("'", "")))
        for tally in (tallies[line.speaker or ""], everyone):
            tally.lengths.append(length)
            tally.features.update(features)
    return tallies, everyone


def _habits(tally: _Tally, everyone: _Tally) -> Iterator[str]:
    for key, (_, min_share) in _HABITS.items():
        is_common = tally.features["habit", key] >= min_share * len(tally.lengths)
        if is_common and tally.stands_out(("habit", key), everyone, _MIN_RATE_RATIO):
            yield key
    contractions = "habit", "contractions"
    others_contract = everyone.features[contractions] >= 0.1 * len(everyone.lengths)
    says_enough = sum(tally.lengths) >= _MIN_WORDS_FOR_LACK
    if others_contract and says_enough and not tally.features[contractions]:
        yield "no_contractions"


def _own_words(kind: str, tally: _Tally, everyone: _Tally) -> list[str]:
    features = sorted(tally.features, key=lambda feature: (-tally.features[feature], feature))
    return [
        feature[1]
        for feature in features
        if feature[0] == kind and tally.stands_out(feature, everyone, _MIN_WORD_RATE_RATIO)
    ][:2]


@dataclass
class _Form:
    """The uses of one form of address by one speaker."""

    text: str
    is_general: bool
    listeners: list[str | None] = field(default_factory=list)


def _forms_of_address(
    script: Sequence[Line], speakers: Collection[str], names: Collection[str]
) -> dict[str, dict[str, _Form]]:
    """Return each speaker's forms of address. The listener is taken to be who spoke before."""
    forms: dict[str, dict[str, _Form]] = {speaker: {} for speaker in speakers}
    previous = None
    for line in (line for line in script if line.speaker):
        if line.speaker in forms:
            answers = previous and previous.scene == line.scene and previous.speaker != line.speaker
            listener = previous.speaker if previous and answers else None
            speech = clauses(line.text)
            # A model that is shown a name calls strangers by it.
            used = {
                speech[index].text.strip('"“‘「『_* ').lower(): kind
                for index, kind in addresses(speech, names).items()
                if kind != "name"
            }
            for text, kind in used.items():
                form = forms[line.speaker].setdefault(text, _Form(text, kind == "general"))
                form.listeners.append(listener)
        previous = line
    return forms


def _usual_addresses(forms: dict[str, _Form], speeches: int) -> list[tuple[str, str | None]]:
    usual: list[tuple[str, str | None]] = []
    for form in sorted(forms.values(), key=lambda form: -len(form.listeners)):
        if not _recurs(len(form.listeners), speeches):
            break
        listeners = Counter(filter(None, form.listeners))
        listener, count = listeners.most_common(1)[0] if listeners else (None, 0)
        if form.is_general:
            usual.append((form.text, None))
        elif count >= max(MIN_OCCASIONS, _ONE_LISTENER_SHARE * listeners.total()):
            usual.append((form.text, listener))
    return usual[:_MAX_ADDRESSES]


def _recurs(count: int, speeches: int) -> bool:
    return count >= max(MIN_OCCASIONS, _MIN_SHARE_OF_SPEECHES * speeches)


def _rounded(length: int) -> int:
    return length if length < 10 else 5 * round(length / 5)
