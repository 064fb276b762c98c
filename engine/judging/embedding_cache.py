"""Embedding each distinct text once for an output, and keeping the vectors in its folder."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from ...schemas.errors import BadInput
from ..hashing import digest
from ..models.sentence_encoder import (
    FOLDER_VARIABLE,
    MODEL_FILES,
    EncoderUnavailable,
    SentenceEncoder,
    Vectors,
)
from ..progress import log
from ..store.output import Output
from ..store.storage.storage_path import StoragePath
from ..store.table_files import DamagedTable
from ..store.tables import read_part, write_part

_TEXTS_PER_FILE = 2048


class Embedded(NamedTuple):
    """Some texts, and a row of `vectors` for each."""

    texts: list[str]
    vectors: Vectors


class EmbeddingCache:
    """One model's embeddings. The model is loaded only for a text that is new."""

    def __init__(self, output: Output, model: str) -> None:
        self._model = model
        self._folder = output.embeddings / digest(model)

    def embed(self, texts: Sequence[str]) -> Iterator[Embedded]:
        """Yield each distinct text once, in batches, so that not all vectors are in memory."""
        missing = {digest(text, size=16): text for text in texts}
        for path in sorted(self._folder.glob("[!.]*.parquet")):
            rows = _read_or_discard(path)
            found = [(row, key) for row, key in enumerate(rows["key"]) if key in missing]
            if found:
                vectors = rows["vector"].to_numpy()[[row for row, _ in found]]
                yield Embedded([missing.pop(key) for _, key in found], vectors.astype(np.float32))
        while missing:
            if len(missing) > _TEXTS_PER_FILE:
                log(f"Looking for paraphrases: {len(missing):,} questions are left to embed.")
            keys = list(islice(missing, _TEXTS_PER_FILE))
            batch = [missing.pop(key) for key in keys]
            # They are rounded now, so that a later run compares the same numbers.
            vectors = self._encoder.encode(batch).astype(np.float16)
            table = pl.DataFrame({"key": keys, "vector": vectors}).to_arrow()
            write_part(self._folder / f"{digest(keys)}.parquet", table)
            yield Embedded(batch, vectors.astype(np.float32))

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        try:
            return SentenceEncoder(self._model)
        except EncoderUnavailable as error:
            raise BadInput(
                f"judge: {self._model}, which finds the test questions that paraphrase training "
                f"ones, cannot be loaded ({error}). Without a network, copy its "
                f"{', '.join(MODEL_FILES)} from huggingface.co into "
                f"FOLDER/{self._model.rpartition('/')[2]}, and set {FOLDER_VARIABLE}=FOLDER. Or "
                "set `judge.paraphrases: false`, which scores such questions too."
            ) from None


def _read_or_discard(path: StoragePath) -> pl.DataFrame:
    try:
        return read_part(path)
    except DamagedTable:
        path.unlink(missing_ok=True)
        return pl.DataFrame({"key": []})
