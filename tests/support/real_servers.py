"""Real llama.cpp and Ollama servers with a small real model.

Ollama contacts its makers when it starts, so it runs in a network namespace that has only loopback.
It also converts the model to the GGUF file that llama.cpp loads.
"""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

PROGRAMS = ("ollama", "llama-server", "unshare", "nsenter", "ip")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OLLAMA_URL = "http://127.0.0.1:11434/v1"
_STARTUP_SECONDS = 300
_COMMAND_SECONDS = 1800
_GET = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"


class Ollama:
    """A running Ollama, which only the commands given to `run` can reach."""

    def __init__(self, folder, pid, environment):
        self._folder = folder
        self._environment = environment
        self.prefix = ["nsenter", f"--target={pid}", "--user", "--net", "--preserve-credentials"]

    def run(self, *command):
        """Run a command in the server's namespace, and return the finished process."""
        return subprocess.run(
            [*self.prefix, *map(str, command)],
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=_COMMAND_SECONDS,
            check=False,
        )

    def create(self, name, source, *options, context=4096):
        """Make a model from a folder or from another model, and return the path of its weights."""
        modelfile = self._folder / "Modelfile"
        modelfile.write_text(
            f"FROM {source}\nPARAMETER num_thread 1\nPARAMETER num_ctx {context}\n"
        )
        created = self.run("ollama", "create", name, "--file", modelfile, *options)
        assert created.returncode == 0, created.stderr
        shown = self.run("ollama", "show", "--modelfile", name).stdout
        return re.search(r"^FROM (.+)$", shown, re.MULTILINE)[1]


@contextmanager
def running_ollama(folder):
    """Start Ollama with its files in the folder, and yield it."""
    environment = {name: value for name, value in os.environ.items() if "OLLAMA" not in name}
    environment |= {"HOME": str(folder), "OLLAMA_NO_CLOUD": "1", "ROLECAST_EXECUTOR": "inline"}
    script = "ip link set lo up && echo isolated && exec ollama serve"
    command = ["unshare", "--map-root-user", "--net", "sh", "-c", script]
    with _running(command, folder / "ollama.log", environment) as process:
        _wait_until(process, lambda: "isolated" in (folder / "ollama.log").read_text())
        ollama = Ollama(folder, process.pid, environment)
        _wait_until(process, lambda: _answers(f"{OLLAMA_URL}/models", ollama.prefix))
        yield ollama


@contextmanager
def running_llama_cpp(weights, port):
    """Serve a GGUF file under the name `teacher`, and yield the server's URL."""
    command = ["llama-server", "--model", weights, "--alias", "teacher", "--port", str(port)]
    command += ["--threads", "1", "--parallel", "2", "--ctx-size", "8192", "--offline"]
    url = f"http://127.0.0.1:{port}/v1"
    with _running(command, weights.with_suffix(".log")) as process:
        _wait_until(process, lambda: _answers(f"{url}/health"))
        yield url


@contextmanager
def _running(command, log_path, environment=None):
    with (
        log_path.open("w") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def _answers(url, prefix=()):
    command = [*prefix, sys.executable, "-S", "-c", _GET, url]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def _wait_until(process, condition):
    deadline = time.monotonic() + _STARTUP_SECONDS
    while not condition():
        assert process.poll() is None, "the server has ended"
        assert time.monotonic() < deadline, "the server has not started"
        time.sleep(0.5)
