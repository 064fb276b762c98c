"""Finding catchphrases by counting: what a speaker says again and again, and others do not."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from ...schemas.records import Line
from ..text.address import AddressKind, Clause, addresses, clauses
from ..text.normalize import fold_case_and_script, has_chinese, word_set
from ..text.words import words

MAX_CATCHPHRASES = 5
MIN_OCCASIONS = 3
_MIN_SHARE_OF_SPEECHES = 0.015
# However long a part is, what comes this often is a habit.
_ALWAYS_ENOUGH_OCCASIONS = 8
_MIN_RATE_RATIO = 4
# Repeats within this many lines are one occasion: the subject of a scene, or an echo.
_LINES_PER_OCCASION = 30
_MIN_OCCASIONS_PER_WORK = 40
_MAX_WORDS = 14
_MAX_OPENING_WORDS = 5
_MAX_CHINESE_NAME_CHARS = 3
# A longer phrase stands for a part of it that is said at most this much more often.
_MAX_PART_RATIO = 1.5
_WRITTEN_WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")
# "By George" names nobody.
_LATER_NAME = re.compile(r"(?<=[\w,])(?<!\b[Bb]y) (?!I\b|God\b|Lord\b)[A-Z][a-z]")
_PRONOUN_I = re.compile(r"I\b")
# A phrase of these alone is anybody's, and an opening that ends in one is no phrase.
_COMMON_WORDS = word_set(
    "a an the and but or so if as of to in on at by for with from that this it its is am are was "
    "were be been have has had do does did not no yes will would shall should can could may might "
    "must i you he she we they me him her us them my your his our their what who why how when "
    "where which there here then now well oh ah o very all too s t m d ll ve re don didn isn "
    "think know want see say said come go let feel rather please certainly indeed really "
    "never always just only love like need get got "
    "我 你 他 她 们 的 了 是 不 在 有 这 那 也 就 都 好 啊 呀 吧 吗 呢 么 甚 什 怎 样 个 来 去 说"
)

Phrase = tuple[str, ...]
"""A phrase's words, whatever their case, punctuation and script."""


def count_catchphrases(
    script: Sequence[Line], speakers: Collection[str], names: Collection[str]
) -> dict[str, list[str]]:
    """Return these speakers' catchphrases, the most frequent first. Many speakers have none."""
    speeches: dict[str, list[Line]] = defaultdict(list)
    lengths: Counter[str] = Counter()
    for line in script:
        if line.speaker:
            speeches[line.speaker].append(line)
            lengths[line.speaker] += len(line.text)
    gap = min(_LINES_PER_OCCASION, len(script) // _MIN_OCCASIONS_PER_WORK)
    repeated = {speaker: _repeated(speeches[speaker], gap, names) for speaker in speakers}
    uses = _count_uses(script, {phrase for found in repeated.values() for phrase in found})
    total_length = lengths.total()
    catchphrases = {}
    for speaker, found in repeated.items():
        others_length = total_length - lengths[speaker]
        own = {}
        for phrase, spellings in found.items():
            count = uses[phrase][speaker]
            expected_of_others = count * others_length / lengths[speaker]
            if expected_of_others >= _MIN_RATE_RATIO * (uses[phrase].total() - count):
                own[phrase] = spellings
        catchphrases[speaker] = _best(own)
    return catchphrases


def _repeated(
    speeches: Sequence[Line], gap: int, names: Collection[str]
) -> dict[Phrase, list[str]]:
    """Return the phrases that are said on enough occasions, with their spelling on each."""
    spellings: dict[Phrase, list[str]] = defaultdict(list)
    forms_of_address: set[Phrase] = set()
    last_said: dict[Phrase, tuple[str, int]] = {}
    for line in speeches:
        speech = clauses(line.text)
        kinds = addresses(speech, names)
        forms_of_address.update(_phrase(speech[index].text) for index in kinds)
        for text in _candidates(speech, kinds):
            phrase = _phrase(text)
            work, position = last_said.get(phrase, (None, 0))
            if work != line.work or line.position - position > gap:
                spellings[phrase].append(text)
                last_said[phrase] = line.work, line.position
    usual = min(_MIN_SHARE_OF_SPEECHES * len(speeches), _ALWAYS_ENOUGH_OCCASIONS)
    return {
        phrase: texts
        for phrase, texts in spellings.items()
        if len(texts) >= max(MIN_OCCASIONS, usual)
        if phrase not in forms_of_address and _is_telling(phrase, texts[0], names)
    }


def _candidates(speech: list[Clause], kinds: dict[int, AddressKind]) -> Iterator[str]:
    """Yield each short clause, alone and with a "matey" after it, and each "I reckon" opening."""
    for index, clause in enumerate(speech):
        if index in kinds:
            continue
        text = clause.text.strip('"“‘「『_*() ')
        # In Chinese, a short clause before a comma is a name or a conjunction.
        is_lead_in = clause.end.startswith("，") and len(text) <= _MAX_CHINESE_NAME_CHARS
        if not is_lead_in:
            yield text
        if kinds.get(index + 1) == "general" and clause.end.startswith((",", "，")):
            yield text + clause.end + speech[index + 1].text
        yield from _openings(text)


def _openings(clause: str) -> Iterator[str]:
    if not _PRONOUN_I.match(clause):
        return
    written = list(_WRITTEN_WORD.finditer(clause))
    for word in written[1:_MAX_OPENING_WORDS]:
        if _phrase(word[0])[-1] not in _COMMON_WORDS:
            yield clause[: word.end()]


def _is_telling(phrase: Phrase, text: str, names: Collection[str]) -> bool:
    """Return whether a phrase is short, is more than common words, and names nobody."""
    if len(phrase) > _MAX_WORDS or _COMMON_WORDS.issuperset(phrase) or phrase[0].isdigit():
        return False
    if has_chinese(text):
        return not any(name in "".join(phrase) for name in names if len(name) > 1)
    if len(phrase) == 1:
        return len(text) > 2 and phrase[0] not in names
    return not _LATER_NAME.search(text)


def _count_uses(script: Sequence[Line], phrases: set[Phrase]) -> dict[Phrase, Counter[str]]:
    """Count each speaker's speeches that have a phrase anywhere in them, in one pass."""
    lengths: dict[str, set[int]] = defaultdict(set)
    for phrase in phrases:
        lengths[phrase[0]].add(len(phrase))
    uses: dict[Phrase, Counter[str]] = defaultdict(Counter)
    for line in script:
        if line.speaker and phrases:
            said = _phrase(line.text)
            runs = {
                said[start : start + length]
                for start, word in enumerate(said)
                for length in lengths.get(word, ())
            }
            for phrase in runs & phrases:
                uses[phrase][line.speaker] += 1
    return uses


def _best(spellings: dict[Phrase, list[str]]) -> list[str]:
    """Keep one of the phrases that hold each other, in its commonest spelling."""

    def rank(phrase: Phrase) -> tuple[int, Phrase]:
        return -len(spellings[phrase]), phrase

    chosen: list[Phrase] = []
    for phrase in sorted(spellings, key=rank):
        longer = [
            other
            for other in spellings
            if _holds(other, phrase)
            and len(spellings[other]) * _MAX_PART_RATIO >= len(spellings[phrase])
        ]
        longest = max(longer, key=len)
        if not any(_holds(longest, other) or _holds(other, longest) for other in chosen):
            chosen.append(longest)
        if len(chosen) == MAX_CATCHPHRASES:
            break
    return [Counter(spellings[phrase]).most_common(1)[0][0] for phrase in chosen]


def _holds(phrase: Phrase, part: Phrase) -> bool:
    return any(phrase[start : start + len(part)] == part for start in range(len(phrase)))


def _phrase(text: str) -> Phrase:
    return tuple(words(fold_case_and_script(text)))
