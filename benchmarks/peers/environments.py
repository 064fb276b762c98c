"""Virtual environments for the peers, which are made under build/ when they are first needed."""

import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).parents[2]
DATATROVE = "datatrove==0.10.1"
# Its `inference` extra would also bring GPU servers.
_DATATROVE_NEEDS = ("aiofiles", "aiosqlite", "httpx", "orjson", "xxhash")
_ENVIRONMENTS = ROOT / "build" / "environments"
_INSTALLED = ".installed"


def datatrove_python() -> Path:
    """Return a Python that has datatrove."""
    folder = _ENVIRONMENTS / DATATROVE.replace("==", "-")
    if not (folder / _INSTALLED).exists():
        _install(folder, [DATATROVE, *_DATATROVE_NEEDS])
        (folder / _INSTALLED).touch()
    return folder / "bin" / "python"


def rolecast_at(revision: str) -> Path:
    """Return the `rolecast` command of a git revision. It shares this Python's libraries."""
    commit = _run("git", "-C", ROOT, "rev-parse", "--verify", f"{revision}^{{commit}}").strip()
    folder = _ENVIRONMENTS / f"rolecast-{commit[:12]}"
    if not (folder / _INSTALLED).exists():
        with tempfile.TemporaryDirectory() as temporary:
            archive = Path(temporary, "rolecast.tar.gz")
            _run("git", "-C", ROOT, "archive", "--prefix=rolecast/", "--output", archive, commit)
            _install(folder, ["--no-deps", archive])
        libraries = [path for path in sys.path if Path(path).name == "site-packages"]
        own = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
        (own / "libraries.pth").write_text("\n".join(libraries))
        (folder / _INSTALLED).touch()
    return folder / "bin" / "rolecast"


def _install(folder: Path, arguments: Sequence[str | Path]) -> None:
    print(f"Installing {folder}", file=sys.stderr, flush=True)
    venv.create(folder, clear=True, symlinks=True)
    _run(sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", *arguments)


def _run(*command: str | Path) -> str:
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        sys.exit(f"`{' '.join(map(str, command))}` failed:\n{process.stderr}")
    return process.stdout
