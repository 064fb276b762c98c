"""Building the request body that one endpoint accepts.

Endpoints that call themselves OpenAI-compatible differ in the parameters that they take. A dialect
starts from the standard body, and changes it whenever the endpoint refuses or ignores a part.
"""

import re
from typing import Any, NamedTuple

import orjson

from ....schemas.errors import BadInput
from ....schemas.models import ModelSpec
from ....schemas.records import Message
from ....schemas.requests import Reply, Request
from ..descriptions import ServerProgram
from ..messages import fold_system_turn
from .errors import Failure

BYTES_PER_TOKEN = 4
"""The usual size of a token, for estimates where no count is at hand."""

_OPTIONAL_PARAMS = ("temperature", "top_p", "top_k", "repetition_penalty")
_REPEAT_PENALTY = "repeat_penalty"
"""What llama.cpp and Ollama call `repetition_penalty`."""
_OLLAMA_MODELFILE_PARAMS = {"top_k": "top_k", "repetition_penalty": _REPEAT_PENALTY}
"""The parameters that Ollama takes only from a Modelfile, and their names there."""
_MENTIONS_SCHEMA = re.compile(r"response_format|schema|structured output|grammar|guided")
_MENTIONS_SYSTEM_ROLE = re.compile(
    r"(system|developer)\W+(role|message|instruction)|support 'system'"
)
_MENTIONS_UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecognized|unexpected|not permitted|not allowed"
)


class RequestSize(NamedTuple):
    """What a request's cost is estimated from."""

    prompt_bytes: int
    messages: int
    max_tokens: int
    """The most output tokens that can be billed."""


class Dialect:
    """Builds request bodies for one endpoint, and remembers what it refuses or ignores."""

    def __init__(self, spec: ModelSpec, program: ServerProgram | None = None) -> None:
        self.notices: set[str] = set()
        """Messages for the user about parameters that were left out or are ignored."""
        self._model = spec.model
        self._program = program
        self._max_tokens_param = "max_tokens"
        self._dropped_params: set[str] = set()
        self._has_system_role = True
        self._sends_response_format = True
        self._schema_in_prompt = False
        self._schema_score = 0
        """Replies that followed the schema in `response_format`, less those that did not."""

    def body(self, request: Request) -> dict[str, Any]:
        """Return the JSON body to post for a request."""
        messages = request.messages
        if request.schema and self._schema_in_prompt:
            messages = _append_schema(messages, request.schema)
        if not self._has_system_role:
            messages = fold_system_turn(messages)
        body: dict[str, Any] = {"model": self._model, "messages": messages}

        sampling = request.sampling
        extra_body = sampling.get("extra_body") or {}
        if "max_completion_tokens" not in extra_body:
            body[self._max_tokens_param] = sampling["max_tokens"]
        for param in _OPTIONAL_PARAMS:
            if param in sampling and param not in self._dropped_params:
                body[param] = sampling[param]
        if request.schema and self._sends_response_format:
            json_schema = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        if self._program:
            self._fit_to_program(body)
        return body | extra_body

    def measure(self, request: Request) -> RequestSize:
        """Return the size of the request as it would be sent now."""
        prompt_bytes = 0
        for message in request.messages:
            prompt_bytes += len(message["content"].encode())
        if request.schema and self._schema_in_prompt:
            prompt_bytes += len(_schema_instruction(request.schema).encode())
        max_tokens = request.sampling["max_tokens"]
        if extra_body := request.sampling.get("extra_body"):
            override = extra_body.get("max_completion_tokens") or extra_body.get("max_tokens")
            choices = extra_body.get("n") or 1
            max_tokens = (override or max_tokens) * choices
        return RequestSize(prompt_bytes, len(request.messages), max_tokens)

    def adapt(self, request: Request, sent: dict[str, Any], refusal: Failure) -> bool:
        """Learn from a refusal, and return whether the request now has another body to try.

        Raises `BadInput` if what was refused is for the user to change.
        """
        error_text = f"{refusal.param} {refusal.message}".lower()
        if refusal.param in sent:
            blamed = {refusal.param}
        else:
            blamed = set(re.findall(r"\w+", error_text)) & sent.keys()
        blamed_extras = blamed & (request.sampling.get("extra_body") or {}).keys()
        blamed_optional = [param for param in _OPTIONAL_PARAMS if param in blamed]

        if blamed_extras:
            raise BadInput(
                f"{self._model} refuses `{min(blamed_extras)}` ({refusal.message}). "
                "Change it in extra_body, or take it out."
            )
        if "max_tokens" in blamed and _asks_for_other_param(error_text):
            self._max_tokens_param = "max_completion_tokens"
        elif blamed_optional:
            param = blamed_optional[-1]
            self._dropped_params.add(param)
            self.notices.add(f"{self._model} refuses `{param}`, so it was left out.")
        elif _MENTIONS_SYSTEM_ROLE.search(error_text):
            self._has_system_role = False
        elif blamed & {"max_tokens", "max_completion_tokens"}:
            if request.added_tokens > 0:
                return False  # One request's room for reasoning need not end the run.
            raise BadInput(
                f"{self._model} refuses the output cap ({refusal.message}). "
                "Set sampling.max_tokens to a value that it accepts."
            )
        elif "response_format" in sent and self._suspects_schema(error_text):
            self._move_schema_to_prompt()
        return self.body(request) != sent

    def observe(self, request: Request, reply: Reply) -> None:
        """Put schemas in the prompt from now on, if replies show that the server ignores them."""
        if request.schema is None or self._schema_in_prompt or reply.finish != "stop":
            return
        followed = all(f'"{key}"' in reply.text for key in request.schema.get("required", ()))
        self._schema_score += 1 if followed else -1
        self._schema_in_prompt = self._schema_score < 0

    def _fit_to_program(self, body: dict[str, Any]) -> None:
        """Rename or report the parameters that the server would ignore without an error."""
        if self._program == "ollama":
            for param in body.keys() & _OLLAMA_MODELFILE_PARAMS:
                self.notices.add(
                    f"Ollama ignores `{param}` in a request. Set it in the Modelfile of "
                    f"{self._model}, as `PARAMETER {_OLLAMA_MODELFILE_PARAMS[param]}`."
                )
        elif "repetition_penalty" in body:
            body[_REPEAT_PENALTY] = body.pop("repetition_penalty")

    def _suspects_schema(self, error_text: str) -> bool:
        # Until a schema has worked, it is the likeliest cause of an unexplained refusal.
        return bool(_MENTIONS_SCHEMA.search(error_text)) or self._schema_score == 0

    def _move_schema_to_prompt(self) -> None:
        self._sends_response_format = False
        self._schema_in_prompt = True


def _asks_for_other_param(error_text: str) -> bool:
    """Whether a refusal of `max_tokens` is about its name, and not its value."""
    return "max_completion_tokens" in error_text or bool(_MENTIONS_UNSUPPORTED.search(error_text))


def _append_schema(messages: list[Message], schema: dict[str, Any]) -> list[Message]:
    """The schema goes last, which leaves the opening for the provider's prompt cache."""
    *earlier, last = messages
    content = last["content"] + _schema_instruction(schema)
    return [*earlier, {"role": last["role"], "content": content}]


def _schema_instruction(schema: dict[str, Any]) -> str:
    schema_json = orjson.dumps(schema).decode()
    return f"\n\nReply with one JSON object only, following this JSON Schema:\n{schema_json}"
