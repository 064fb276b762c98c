"""What tells two models of one name apart: a server's description, or how the weights are loaded.

These are the facts in `GET /models` that outlast a restart and differ between weights:

- llama.cpp gives their number and size under `meta`. A fine-tune has the sizes of its base, so the
  name of the file, from `GET /props`, is a fact too.
- vLLM gives their folder or Hugging Face name as `root`. SGLang only repeats the name there.
- Ollama's `created` is when the model was last pulled or changed. In llama.cpp and vLLM that field
  is the time of the request.
- OpenRouter gives a permanent name as `canonical_slug`.

LM Studio and OpenAI give none.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any, Literal

from ...schemas.models import ModelSpec
from ...schemas.variant import Description

ServerProgram = Literal["llama.cpp", "ollama"]
"""The programs that can be recognised by their list of models, and need handling of their own."""

_LLAMA_CPP_OWNER = "llamacpp"
_OLLAMA_DEFAULT_NAMESPACE = "library"
_VLLM_OWNER = "vllm"
_SIZE_FACTS = ("n_params", "size", "n_vocab", "n_embd")
_WEIGHT_OPTIONS = ("--dtype", "--quantization", "--revision", "--lora")
"""The arguments of known servers that change the weights."""


def recognise_program(listing: Sequence[dict[str, Any]]) -> ServerProgram | None:
    """Return the program that gave this list of models, if it is a known one."""
    if not listing:
        return None
    owner = listing[0].get("owned_by")
    if owner == _LLAMA_CPP_OWNER:
        return "llama.cpp"
    # Ollama's names are [[host/]namespace/]model:tag, and it gives the namespace as the owner.
    *namespaces, model = [_OLLAMA_DEFAULT_NAMESPACE, *str(listing[0]["id"]).split("/")]
    is_ollama = owner == _OLLAMA_DEFAULT_NAMESPACE or (":" in model and owner == namespaces[-1])
    return "ollama" if is_ollama else None


def describe(name: str, listing: Sequence[dict[str, Any]]) -> Description:
    """Return the facts that a server's list of models gives about the one that answers to `name`.

    A server with one model may answer to any name. Its own name for it is then the fact `id`.
    """
    is_ollama = recognise_program(listing) == "ollama"
    entries = [entry for entry in listing if entry["id"] in (name, f"{name}:latest")]
    if is_ollama and not entries:
        spellings = (name.lower(), f"{name.lower()}:latest")
        entries = [entry for entry in listing if str(entry["id"]).lower() in spellings]
    facts: dict[str, Any] = {}
    if entries:
        entry = entries[0]
    elif len(listing) == 1 and not is_ollama and listing[0].get("owned_by") != _VLLM_OWNER:
        entry = listing[0]
        facts["id"] = entry["id"]
    else:
        return {}
    if isinstance(entry.get("meta"), dict):
        facts |= {fact: entry["meta"].get(fact) for fact in _SIZE_FACTS}
    if entry.get("root") != entry["id"] or _is_hub_name(str(entry["id"])):
        facts["root"] = entry.get("root")
    if is_ollama:
        facts["created"] = entry.get("created")
    facts["canonical_slug"] = entry.get("canonical_slug")
    return {fact: str(value) for fact, value in facts.items() if value}


def is_same(first: Description, second: Description) -> bool:
    """Whether two descriptions agree on all facts that both give, and on more than a name."""
    shared = first.keys() & second.keys()
    return bool(shared - {"id"}) and all(first[fact] == second[fact] for fact in shared)


def is_different(first: Description, second: Description) -> bool:
    """Whether two descriptions are clearly of different weights.

    A new date or a folder in another place is not enough, since the same weights get those too.
    """
    if ("id" in first) != ("id" in second):
        # A server that does not list the name may be running another of the job's models for now.
        return False
    changed = {fact for fact in first.keys() & second.keys() if first[fact] != second[fact]}
    if changed.intersection(_SIZE_FACTS):
        return True
    if "root" not in changed:
        return False
    old = PurePosixPath(first["root"])
    new = PurePosixPath(second["root"])
    both_on_hub = _is_hub_name(first["root"]) and _is_hub_name(second["root"])
    return old.name.lower() != new.name.lower() and (both_on_hub or old.parent == new.parent)


def load_options(spec: ModelSpec) -> Description:
    """Return the options that the job sets and that change a local or served model's weights."""
    server = spec.server
    options = {}
    if spec.kind != "api" and spec.dtype != "auto" and _uses_dtype(spec):
        options["--dtype"] = spec.dtype
    if server:
        arguments = [*(server.command or ()), *server.args]
        words = [word for argument in arguments for word in argument.split("=", 1)]
        for option, value in pairwise(words):
            if option in _WEIGHT_OPTIONS and value != "auto" and not value.startswith("{"):
                options[option] = value
    return options


def _uses_dtype(spec: ModelSpec) -> bool:
    server = spec.server
    if server is None or "dtype" in server.placeholders:
        return True
    return server.preset not in (None, "llama.cpp")


def _is_hub_name(name: str) -> bool:
    return name.count("/") == 1 and not name.startswith(("/", ".", "~"))
