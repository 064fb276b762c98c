"""The ledger: the money that runs into one output have spent, or may have. Each run has a file."""

import orjson
from pydantic import BaseModel

from .output import Output
from .storage.storage_path import StoragePath, in_parallel
from .versioned import read_versioned

VERSION = 1
EPSILON_USD = 1e-9
"""Sums of floats that should be equal differ by less."""


class Ledger:
    """One run's accounts: for each spender, the most that it can have been billed, in USD.

    An amount is raised and saved before the money is used, and lowered to the true sum when its
    spender is idle. So whatever a crash leaves unsettled counts as spent.
    """

    def __init__(self, output: Output, run: str) -> None:
        self._path = output.ledger / f"{run}.json"
        files = _read_files(output)
        self.min_output_tokens: dict[str, int] = {}
        """For each endpoint that has billed past an output cap, what a request must reserve."""
        for file in files.values():
            for name, tokens in file.min_output_tokens.items():
                self.reserve_at_least(name, tokens)
        own = files.pop(self._path.name, None)
        self.accounts = own.usd if own else {}
        self._other_runs_usd = _sum_usd(files)

    @property
    def total(self) -> float:
        """The USD of this run and all earlier ones."""
        return self._other_runs_usd + sum(self.accounts.values())

    def reserve_at_least(self, endpoint_name: str, tokens: int) -> bool:
        """Raise an endpoint's `min_output_tokens` to this. Return whether it was lower."""
        was_lower = tokens > self.min_output_tokens.get(endpoint_name, 0)
        if was_lower:
            self.min_output_tokens[endpoint_name] = tokens
        return was_lower

    def save(self) -> None:
        """Write this run's accounts."""
        content = {"version": VERSION, "usd": self.accounts}
        if self.min_output_tokens:
            content["min_output_tokens"] = self.min_output_tokens
        self._path.write_atomic(orjson.dumps(content))


def spent_usd(output: Output) -> float:
    """Sum what the ledger holds: every run with a price, with or without a budget."""
    return _sum_usd(_read_files(output))


class _LedgerFile(BaseModel):
    """One run's spending, as it is stored."""

    usd: dict[str, float]
    min_output_tokens: dict[str, int] = {}


def _sum_usd(files: dict[str, _LedgerFile]) -> float:
    return sum(sum(file.usd.values()) for file in files.values())


def _read_files(output: Output) -> dict[str, _LedgerFile]:
    paths = sorted(output.ledger.glob("[!.]*.json"))
    files = in_parallel(_read_file, paths)
    return {path.name: file for path, file in zip(paths, files, strict=True)}


def _read_file(path: StoragePath) -> _LedgerFile:
    if_damaged = (
        "this ledger is damaged, so the money spent is not known. Restore it, or delete it, and "
        "that run's stored replies will be counted in its place."
    )
    return read_versioned(path, _LedgerFile, VERSION, key="version", if_damaged=if_damaged)
