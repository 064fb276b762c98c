"""llama.cpp's server running one GGUF file, and the questions that the checks put to it."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
from anyio.from_thread import start_blocking_portal

from ....schemas.errors import BadInput
from ....schemas.records import Message
from ...models.served.process import HOST, ServerProcess, reserved_port, run_server

SERVER = "llama-server"
_TIMEOUT_SECONDS = 1800
_POLL_SECONDS = 0.02
_FORCING_BIAS = 1000.0
# Listing a whole vocabulary is slow, and most real tokens are near the top.
_LIST_LENGTHS = (50, 2000, 2**30)


class FailedCheck(BadInput):
    """llama.cpp does not run the file as transformers runs the student."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the GGUF file failed its check, so nothing was exported: {cause}")


class LlamaServer:
    """The client of a running server."""

    def __init__(
        self, client: httpx2.Client, process: ServerProcess, stop_ids: frozenset[int]
    ) -> None:
        self._client = client
        self._process = process
        self._stop_ids = stop_ids

    def wait_until_ready(self) -> None:
        """Return once the model is loaded."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not self._process.ended.done() and time.monotonic() < deadline:
            try:
                if self._client.get("/health").is_success:
                    return
            except httpx2.TransportError:
                pass
            time.sleep(_POLL_SECONDS)
        raise FailedCheck(
            f"{SERVER} cannot load it. Is it older than the model? {self._process.log_tail()}"
        )

    def prompt_ids(self, chat: Sequence[Message]) -> list[int]:
        """Return the tokens that the model gets when a front end sends this chat."""
        prompt = self._post("/apply-template", messages=chat)["prompt"]
        return self._post("/tokenize", content=prompt, add_special=True)["tokens"]

    def greedy_ids(self, prompt: list[int], max_tokens: int) -> list[int]:
        """Return the likeliest reply, with its end token if it reaches one."""
        reply: list[int] = []
        while len(reply) < max_tokens and self._stop_ids.isdisjoint(reply[-1:]):
            [token] = self._likeliest_tokens(prompt + reply, 1)
            reply.append(token)
        return reply

    def end_token(self) -> str:
        """Return the text of the file's main end token."""
        return self._client.get("/props").json()["eos_token"]

    def stops_at(self, prompt: list[int], token: int) -> bool:
        """Return whether a reply ends when the model writes this token."""
        return self._force(prompt, token, n_predict=2)["stop_type"] == "eos"

    def log_probability(self, prompt: list[int], token: int) -> float:
        """Return how likely the token is to follow the prompt."""
        for length in _LIST_LENGTHS:
            listed = self._likeliest_tokens(prompt, length)
            if token in listed:
                return listed[token]
        raise FailedCheck(f"it has no token {token}.")

    def _likeliest_tokens(self, prompt: list[int], count: int) -> dict[int, float]:
        """Return the log-probabilities of the likeliest next tokens."""
        # The server gives none, or an error, if it writes part of a character. So it writes an end.
        reply = self._force(prompt, min(self._stop_ids), n_predict=1, n_probs=count)
        listed = reply["completion_probabilities"][0]["top_logprobs"]
        if any(entry["logprob"] is None for entry in listed):
            raise FailedCheck("its logits overflow. Try --quantize bf16.")
        return {entry["id"]: entry["logprob"] for entry in listed}

    def _force(self, prompt: list[int], token: int, **options: int) -> Any:
        """Ask for a reply that is made of this token."""
        bias = [[token, _FORCING_BIAS]]
        return self._post(
            "/completion", prompt=prompt, logit_bias=bias, samplers=["top_k"], top_k=1, **options
        )

    def _post(self, path: str, **body: Any) -> Any:
        try:
            response = self._client.post(path, json=body)
        except httpx2.TransportError:
            raise FailedCheck(f"{SERVER} stopped answering. {self._process.log_tail()}") from None
        if not response.is_success:
            raise FailedCheck(f"{SERVER} refused a chat: {response.text}")
        return response.json()


@contextmanager
def run_llama_server(
    path: Path, stop_ids: frozenset[int], context: int, threads: int
) -> Iterator[LlamaServer]:
    """Serve the file on loopback for the block. `stop_ids` end the student's replies."""
    # These variables could give the server another template or model, or a key.
    environment = {name: value for name, value in os.environ.items() if "LLAMA_" not in name}
    with reserved_port() as port, start_blocking_portal() as portal:
        command = [SERVER, "--model", str(path), "--host", HOST, "--port", str(port)]
        command += ["--ctx-size", str(context), "--parallel", "1", "--threads", str(threads)]
        # The checks are of the file, and a GPU or a 16-bit cache would add errors of its own.
        command += ["--device", "none", "--flash-attn", "off"]
        command += ["--cache-type-k", "f32", "--cache-type-v", "f32"]
        command += ["--jinja", "--swa-full", "--no-warmup", "--no-webui", "--offline"]
        url = f"http://{HOST}:{port}"
        with (
            portal.wrap_async_context_manager(run_server(command, environment)) as process,
            httpx2.Client(base_url=url, timeout=_TIMEOUT_SECONDS, trust_env=False) as client,
        ):
            server = LlamaServer(client, process, stop_ids)
            server.wait_until_ready()
            yield server
