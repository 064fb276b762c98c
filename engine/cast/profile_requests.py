"""The requests from which a character's profile is drafted, each sized to the teacher."""

from collections.abc import Iterable, Sequence

from ...schemas.records import Character, Fact, Line, Message
from ..hashing import uniform_hash
from ..models.teacher import Teacher
from ..templates import Prompts
from ..text.chinese import ChineseScript
from ..text.language import has_foreign_source, in_another_language, language_to_ask_for
from ..text.words import estimate_tokens, first_sentences
from .facts import fitting_facts
from .script_index import script_index
from .source_parts import Part, source_parts

PROFILE_TOKENS = 400
"""The output cap for a profile without facts."""
_TOKENS_PER_FACT = 90
_FACTS_PER_PART = 6
_SMALL_TEACHER_FACTS_PER_PART = 3
_PROMPT_TOKENS = 600
_MAX_SOURCE_TOKENS = 3000
_SMALL_TEACHER_SOURCE_TOKENS = 500
_MIN_PART_TOKENS = 150
_TOKENS_PER_SPEECH = 80
_TOKENS_PER_PARAGRAPH = 200
_MIN_TELLING_SPEECH_LENGTH = 60
_PROBE = Fact("event", "Does the template show facts?", ())


class ProfileRequests:
    """Builds the prompts of one character's profile. They show only the script's train lines."""

    def __init__(
        self,
        character: Character,
        script: Sequence[Line],
        teacher: Teacher,
        prompts: Prompts,
        chinese: ChineseScript,
    ) -> None:
        self._character = character
        self._script = script_index(script).train
        self._speeches = self._script.speeches_of(character.name)
        self._teacher = teacher
        self._prompts = prompts.in_script(chinese)
        self._traditional = chinese.traditional
        is_small = teacher.model.is_small
        self._source_tokens = _SMALL_TEACHER_SOURCE_TOKENS if is_small else _MAX_SOURCE_TOKENS
        self.facts_per_part = _SMALL_TEACHER_FACTS_PER_PART if is_small else _FACTS_PER_PART
        self.facts_tokens = self.facts_per_part * _TOKENS_PER_FACT
        """The output cap for one part's facts."""
        self.foreign_source = has_foreign_source(character, script)
        self.must_translate = self.foreign_source or in_another_language(
            character.description or "", character.language
        )

    def parts(self, max_parts: int) -> list[Part]:
        """Return the parts of the source to read, if anything would be made of their facts.

        The user's description needs none, and their template, or a pinned one, may show none.
        """
        shows_facts = _PROBE.text in str(self.profile(facts=[_PROBE]))
        if self._character.description or not shows_facts:
            return []
        tokens = max(self._room(PROFILE_TOKENS + self.facts_tokens), _MIN_PART_TOKENS)
        return source_parts(self._character, self._script, tokens, max_parts)

    def facts(self, part: Part) -> list[Message]:
        """Return the prompt that asks for the facts in a part."""
        return self._messages("profile_facts", part)

    def profile(
        self, *, facts: Sequence[Fact] = (), part: Part | None = None, phrases: Sequence[str] = ()
    ) -> list[Message]:
        """Return the prompt for the description, from `facts` or else from the only `part`.

        `phrases` are the catchphrases to translate.
        """
        character = self._character
        room = self._room(PROFILE_TOKENS)
        facts = fitting_facts(facts, room)
        if facts:
            # The speeches are then there only to show a temper.
            room = min(room // 3, room - sum(estimate_tokens(fact.text) for fact in facts))
        is_biography = not character.speeches and not character.description
        life = self._script.lines if is_biography else []
        return self._messages(
            "profile",
            part or [],
            facts=facts,
            phrases=list(phrases),
            speeches=_sample_speeches(self._speeches, max(room, _TOKENS_PER_SPEECH)),
            # A biography's first paragraphs sum the life up.
            life=_take_fitting(life, _TOKENS_PER_PARAGRAPH, room),
        )

    def _room(self, max_tokens: int) -> int:
        return min(self._teacher.room(max_tokens) - _PROMPT_TOKENS, self._source_tokens)

    def _messages(self, template: str, part: Part, **values: object) -> list[Message]:
        language = self._character.language
        return self._prompts.messages(
            template,
            language,
            character=self._character,
            part=[shown.labelled for shown in part],
            count=self.facts_per_part,
            foreign=self.must_translate,
            traditional=self._traditional,
            write_in=language_to_ask_for(language, self.must_translate),
            **values,
        )


def _sample_speeches(speeches: Sequence[Line], room: int) -> list[str]:
    """Choose speeches from all over the work, longer ones first, and return them in order."""
    shuffled = sorted(
        speeches,
        key=lambda line: (len(line.text) < _MIN_TELLING_SPEECH_LENGTH, uniform_hash(line.line_id)),
    )
    texts = _take_fitting(shuffled, _TOKENS_PER_SPEECH, room)
    positions = [line.position for line in shuffled[: len(texts)]]
    return [text for _, text in sorted(zip(positions, texts, strict=True))]


def _take_fitting(lines: Iterable[Line], tokens_per_line: int, room: int) -> list[str]:
    """Return the openings of the first lines that fit in `room` tokens, and at least one."""
    texts: list[str] = []
    for line in lines:
        text = first_sentences(line.text, tokens_per_line)
        room -= estimate_tokens(text) + 1
        if room < 0 and texts:
            break
        texts.append(text)
    return texts
