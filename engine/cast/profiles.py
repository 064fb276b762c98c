"""Profiles: the teacher drafts a character's description and catchphrases, and they are pinned."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...schemas.models import ModelSpec
from ...schemas.records import Character, Line, Message, Rejection
from ..execution.shard import ShardContext
from ..hashing import uniform_hash
from ..models.journal_key import model_identity
from ..models.teacher import Rejected, Teacher
from ..store.opencc_pins import pinned_chinese_script
from ..store.shared_file import SharedFile
from ..templates import Prompts
from ..text.chinese import ChineseScript
from ..text.language import has_foreign_source, in_another_language, language_to_ask_for
from ..text.words import estimate_tokens, first_sentences, words
from .catchphrases import phrases_in_language, phrases_really_said
from .profile_pins import Profile, pin_path, write_pin

PARTITION = "profile"
MAX_TOKENS = 400
# Everything else about a character waits on this one reply, so it gets more tries than an answer.
_TRIES = 8
_PROMPT_TOKENS = 600
_MAX_SOURCE_TOKENS = 3000
_SMALL_TEACHER_SOURCE_TOKENS = 500
_TOKENS_PER_SPEECH = 80
_TOKENS_PER_PARAGRAPH = 200
_MIN_TELLING_SPEECH_LENGTH = 60
_MIN_DESCRIPTION_WORDS = 6
_MAX_CATCHPHRASES = 5


@dataclass(frozen=True)
class ProfileShard:
    """Drafts and pins one character's profile. It returns why it could not, or else None."""

    character: Character
    script: SharedFile[Line]
    model: ModelSpec
    prompts: Prompts
    size: int = 1

    @property
    def models(self) -> Sequence[ModelSpec]:
        return [self.model]

    async def run(self, context: ShardContext) -> str | None:
        character = self.character
        stats = context.stats
        teacher = context.teacher(self.model, character.character_id, PARTITION)
        script = self.script.read()
        chinese = pinned_chinese_script(character, script, context.output)
        must_translate = has_foreign_source(character, script) or in_another_language(
            character.description or "", character.language
        )
        messages = self._messages(teacher, script, chinese, must_translate)
        reason = None
        for attempt in range(_TRIES):
            try:
                profile = await teacher.ask_json(
                    messages, Profile, attempt=attempt, max_tokens=MAX_TOKENS
                )
                self._check_description(profile.description, must_translate)
            except Rejected as rejected:
                stats.rejected += 1
                stats.fail(PARTITION, rejected.rejection, rejected.text)
                reason = rejected.rejection.reason
                if rejected.final:
                    break
            else:
                path = pin_path(context.output, model_identity(self.model), character.character_id)
                write_pin(path, character, self._corrected(profile, script, chinese), self.script)
                stats.done += 1
                stats.passed[PARTITION] += 1
                return None
        return reason

    def _messages(
        self, teacher: Teacher, script: Sequence[Line], chinese: ChineseScript, must_translate: bool
    ) -> list[Message]:
        character = self.character
        speeches = _speeches_of(character, script)
        limit = _SMALL_TEACHER_SOURCE_TOKENS if self.model.is_small else _MAX_SOURCE_TOKENS
        room = min(teacher.room(MAX_TOKENS) - _PROMPT_TOKENS, limit)
        is_biography = not speeches and not character.description
        return self.prompts.in_script(chinese).messages(
            "profile",
            character.language,
            character=character,
            speeches=_sample_speeches(speeches, max(room, _TOKENS_PER_SPEECH)),
            life=_opening_paragraphs(script, room) if is_biography else [],
            foreign=must_translate,
            traditional=chinese.traditional,
            write_in=language_to_ask_for(character.language, must_translate),
        )

    def _check_description(self, description: str, must_translate: bool) -> None:
        if len(words(description)) < _MIN_DESCRIPTION_WORDS:
            raise Rejected(Rejection("empty", "no description"), description)
        if must_translate and in_another_language(description, self.character.language):
            raise Rejected(Rejection("wrong_language"), description)

    def _corrected(self, draft: Profile, script: Sequence[Line], chinese: ChineseScript) -> Profile:
        """Return the draft without the catchphrases that the source does not bear out."""
        speeches = _speeches_of(self.character, script)
        if speeches and has_foreign_source(self.character, script):
            phrases = phrases_in_language(draft.catchphrases, self.character.language)
        else:
            phrases = phrases_really_said(draft.catchphrases, speeches)
        return Profile(
            description=chinese.convert(draft.description),
            catchphrases=[chinese.convert(phrase) for phrase in phrases[:_MAX_CATCHPHRASES]],
            machine=draft.machine,
        )


def _speeches_of(character: Character, script: Sequence[Line]) -> list[Line]:
    return [line for line in script if line.speaker == character.name]


def _sample_speeches(speeches: Sequence[Line], room: int) -> list[str]:
    """Choose speeches from all over the work, longer ones first, and return them in order."""
    shuffled = sorted(
        speeches,
        key=lambda line: (len(line.text) < _MIN_TELLING_SPEECH_LENGTH, uniform_hash(line.line_id)),
    )
    texts = _take_fitting(shuffled, _TOKENS_PER_SPEECH, room)
    positions = [line.position for line in shuffled[: len(texts)]]
    return [text for _, text in sorted(zip(positions, texts, strict=True))]


def _opening_paragraphs(script: Sequence[Line], room: int) -> list[str]:
    """A biography's first paragraphs sum the life up."""
    return _take_fitting(script, _TOKENS_PER_PARAGRAPH, room)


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
