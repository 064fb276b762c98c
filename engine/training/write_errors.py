"""Failed writes of weights and tokenizers, which their libraries do not raise as `OSError`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# This is how Rust words an error of the system.
_ERROR_NUMBER = re.compile(r"\(os error (\d+)\)")


@contextmanager
def as_os_errors(path: Path) -> Iterator[None]:
    """Raise a failed write by safetensors or tokenizers as an `OSError` that names `path`."""
    try:
        yield
    except Exception as error:
        match = _ERROR_NUMBER.search(str(error))
        if match is None:
            raise
        number = int(match[1])
        raise OSError(number, os.strerror(number), str(path)) from error
