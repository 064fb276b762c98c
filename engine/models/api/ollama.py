"""Asking Ollama for its context, to which it cuts a longer prompt without an error."""

from .connection import Connection, Response
from .endpoint import Endpoint

_TIMEOUT_SECONDS = 10


async def fetch_loaded_contexts(endpoint: Endpoint) -> frozenset[int]:
    """Return the context of each model that Ollama has loaded, in tokens, if it tells."""
    connection = Connection(endpoint.at_root(), _TIMEOUT_SECONDS)
    try:
        response = await connection.send("/api/ps")
    finally:
        await connection.close()
    match response:
        case Response(status=200, body={"models": list(models)}):
            contexts = [model.get("context_length") for model in models if isinstance(model, dict)]
            return frozenset(context for context in contexts if isinstance(context, int))
    return frozenset()
