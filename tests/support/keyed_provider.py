"""A fake provider with several accounts, which records the keys that it is sent."""

from collections import Counter
from dataclasses import dataclass, field

from tests.support.fake_provider import FakeProvider, error


@dataclass
class KeyedProvider(FakeProvider):
    """Takes any key but the `refused` ones. A key in `credits` pays for that many requests."""

    refused: set = field(default_factory=set)
    credits: dict = field(default_factory=dict)

    def __post_init__(self):
        super().__post_init__()
        self.keys_seen = set()
        """Those of all requests, with "" for none."""
        self.paid_by_key = Counter()

    def _check_key(self, request):
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        self.keys_seen.add(key)
        if key in self.refused:
            return error(401, f"Incorrect API key provided: {key}", "invalid_api_key")
        if request.method == "POST":
            if self.paid_by_key[key] == self.credits.get(key):
                return error(429, "No credit is left.", type="insufficient_quota")
            self.paid_by_key[key] += 1


def set_keys(monkeypatch, *names):
    """Put a key of its own into each variable, and return the keys."""
    keys = [f"secret-{name.lower()}-0123456789" for name in names]
    for name, key in zip(names, keys, strict=True):
        monkeypatch.setenv(name, key)
    return keys
