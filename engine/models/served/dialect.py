"""Building request bodies for a served model, with what is known of each preset's server."""

import json
from dataclasses import replace
from typing import Any

from ....schemas.models import ModelSpec
from ....schemas.requests import Request
from ....schemas.sampling import LOCAL_SAMPLING_DEFAULTS
from ....schemas.server import Preset
from ..api.dialect import Dialect
from ..api.errors import Failure
from ..hf.chat_template import NO_THINKING


class ServerDialect(Dialect):
    """A dialect that asks as a local model is asked: with its sampling defaults and no thinking."""

    def __init__(self, spec: ModelSpec, preset: Preset | None, model_name: str) -> None:
        super().__init__(spec, "llama.cpp" if preset == "llama.cpp" else None)
        self._preset = preset
        self._model_name = model_name
        self._sends_template_kwargs = preset is not None
        if preset == "transformers":
            # It ignores `response_format`, and finding that out would spoil the first replies.
            self._move_schema_to_prompt()

    def body(self, request: Request) -> dict[str, Any]:
        """Return the standard body, with the parameters spelled as the preset's server wants."""
        body = super().body(replace(request, sampling=LOCAL_SAMPLING_DEFAULTS | request.sampling))
        body["model"] = self._model_name
        if self._sends_template_kwargs:
            body["chat_template_kwargs"] = NO_THINKING
        if self._preset == "transformers":
            generation_config = {
                # A temperature alone leaves it greedy, unless the model's own settings sample.
                "do_sample": bool(body.get("temperature")),
                "top_k": body.pop("top_k", 0),
                "repetition_penalty": body.pop("repetition_penalty", 1.0),
            }
            body["generation_config"] = json.dumps(generation_config)
        return body | (request.sampling.get("extra_body") or {})

    def adapt(self, request: Request, sent: dict[str, Any], refusal: Failure) -> bool:
        """Also stop sending `chat_template_kwargs`, which vLLM refuses for Mistral's tokenizers."""
        if "chat_template" in f"{refusal.param} {refusal.message}":
            self._sends_template_kwargs = False
            if self.body(request) != sent:
                return True
        return super().adapt(request, sent, refusal)
