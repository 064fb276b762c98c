"""Chatting with a student, or with its base model, as one of the characters that it plays."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple, get_args

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.models import ModelSpec, Sampling
from ...schemas.records import Message
from ..characters.system_prompt import published_system_prompt
from ..models.hf.chat_template import prompt_ids
from ..models.hf.loading import context_length, load_model, load_tokenizer
from ..models.local.cpu import limit_thread_spinning
from ..name_lookup import matches_name, unknown_name_error
from ..store.output import Output
from ..store.tables import scan_table
from ..text.words import replace_surrogates
from ..training.retrieval import RetrievalPrompter, check_retrievable
from ..training.students import base_model, stale_warning, training_records, tuned_model

ANSWER_TOKENS = 256
"""The default output cap of a character's answer, in a chat and when it is judged."""
CHAT_SAMPLING = {"temperature": 0.7, "dry_multiplier": 0.8}
"""How a local model answers by default, in a chat and when it is judged."""

_BASE_SUFFIX = "-base"


@dataclass(frozen=True)
class ChatPersona:
    """A character, how to prompt for them, and the model that plays them."""

    name: str
    system_prompt: str
    prompter: RetrievalPrompter | None
    candidate: str
    """The student's name, or NAME-base for its base model."""
    model: ModelSpec
    warning: str | None = None
    """Set if the student is stale."""


class _CastMember(NamedTuple):
    """The columns of `characters` by which a name is looked up."""

    character_id: str
    name: str
    work: str


def find_persona(
    job: Job, output: Output, character: str | None, candidate: str | None, dtype: str = "auto"
) -> ChatPersona:
    """Look up a character, and the student or NAME-base that is to play them.

    Left out, they are the first student, and the first character that it names or else the one
    with the most speeches among those it was trained on.
    """
    candidate = _choose_candidate(job, candidate)
    is_base = candidate not in job.students
    student_name = candidate.removesuffix(_BASE_SUFFIX) if is_base else candidate
    student = job.students[student_name]

    cast = _sampled_cast(output)
    if character is not None:
        member = _find_member(cast, character)
    elif student.characters:
        member = _find_member(cast, student.characters[0])
    elif is_base:
        member = cast[0]
    else:
        records = training_records(output, student_name, student)
        trained_ids = {trained.character_id for record in records for trained in record.characters}
        member = next((member for member in cast if member.character_id in trained_ids), cast[0])

    system_prompt = published_system_prompt(output, member.character_id)
    prompter = None
    if student.retrieval:
        check_retrievable(output, f"students.{student_name}")
        prompter = RetrievalPrompter(
            output, member.character_id, student.retrieval, student.max_length
        )
    if is_base:
        model = base_model(student)
    else:
        model = tuned_model(output, student_name, student, member.character_id)
    if model is None:
        raise BadInput(
            f"the student '{student_name}' has no adapter for {member.name}; "
            "choose a character it learnt"
        )
    return ChatPersona(
        name=member.name,
        system_prompt=system_prompt,
        prompter=prompter,
        candidate=candidate,
        model=_with_dtype(model, dtype),
        warning=None if is_base else stale_warning(job, output, student_name),
    )


class Conversation:
    """A loaded model and the chat so far.

    As the context fills it drops the oldest exchanges, and never the system prompt.
    """

    def __init__(self, persona: ChatPersona, sampling: Sampling) -> None:
        spec = persona.model
        self.persona = persona
        limit_thread_spinning()
        self._tokenizer = load_tokenizer(spec.weights, spec.revision, spec.trust_remote_code)
        self._model = load_model(spec)
        self._sampling = {"max_tokens": ANSWER_TOKENS} | CHAT_SAMPLING | sampling.given()
        context = context_length(self._model.config, spec.context)
        reserved_for_reply = min(self._sampling["max_tokens"], context // 2)
        self._max_prompt_tokens = context - reserved_for_reply
        self._history: list[Message] = []

    def reply(self, text: str) -> Generator[str, None, None]:
        """Stream the reply to a user's turn. One that is cut short is kept as far as it came."""
        from ..models.local.streaming import stream_reply

        question = Message(role="user", content=replace_surrogates(text))
        turns = self._fit_to_context([*self._history, question])
        chunks: list[str] = []
        try:
            prompt = self._prompt(turns)
            for chunk in stream_reply(self._model, self._tokenizer, prompt, self._sampling):
                chunks.append(chunk)
                yield chunk
        finally:
            self._history = [*turns, Message(role="assistant", content="".join(chunks))]

    def clear_history(self) -> None:
        """Clear the history, and so start a new conversation."""
        self._history = []

    def _fit_to_context(self, turns: list[Message]) -> list[Message]:
        """Drop the oldest question and answer until the prompt fits."""
        while True:
            length = len(prompt_ids(self._tokenizer, self._prompt(turns)))
            if length <= self._max_prompt_tokens:
                return turns
            if len(turns) == 1:
                raise BadInput(
                    f"with the system prompt that turn takes {length} tokens, and the model has "
                    f"room for {self._max_prompt_tokens}; say it in fewer words"
                )
            turns = turns[2:]

    def _prompt(self, turns: list[Message]) -> list[Message]:
        messages = turns
        if self.persona.system_prompt:
            messages = [Message(role="system", content=self.persona.system_prompt), *turns]
        if self.persona.prompter:
            messages = self.persona.prompter.prompt(messages)
        return messages


def _choose_candidate(job: Job, requested: str | None) -> str:
    if not job.students:
        raise BadInput("the job has no students; add one, such as students: {small: {model: NAME}}")
    choices = [name + suffix for name in job.students for suffix in ("", _BASE_SUFFIX)]
    candidate = requested or choices[0]
    if candidate not in choices:
        raise BadInput(f"the job has no student '{candidate}'; choose among {', '.join(choices)}")
    return candidate


def _with_dtype(model: ModelSpec, dtype: str) -> ModelSpec:
    choices = get_args(ModelSpec.model_fields["dtype"].annotation)
    if dtype not in choices:
        raise BadInput(f"unknown dtype '{dtype}'; choose among {', '.join(choices)}")
    return model.model_copy(update={"dtype": dtype})


def _sampled_cast(output: Output) -> list[_CastMember]:
    """List the characters that have samples, the one with the most speeches first."""
    sampled_ids = scan_table(output, "samples").select("character_id").unique()
    characters = scan_table(output, "characters").join(sampled_ids, on="character_id")
    ordered = characters.sort("speeches", "character_id", descending=[True, False])
    rows = ordered.select("character_id", "name", "work").collect().rows()
    if not rows:
        raise BadInput(f"{output.table('samples')}: there are no samples; run `rolecast generate`")
    return [_CastMember(*row) for row in rows]


def _find_member(cast: list[_CastMember], query: str) -> _CastMember:
    matches = [
        member
        for member in cast
        if matches_name(query, member.character_id, member.name, member.work)
    ]
    if not matches:
        raise unknown_name_error("chat", "character", query, [member.name for member in cast])
    if len(matches) == 1:
        return matches[0]
    if len({member.work for member in matches}) == len(matches):
        spellings = [f"'{member.work}/{member.name}'" for member in matches]
    else:
        # One character in two languages differs only by id.
        spellings = [f"'{member.character_id}'" for member in matches]
    raise BadInput(f"several characters are called '{query}'; write {' or '.join(spellings)}")
