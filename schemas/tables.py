"""The one declared schema of each table."""

import pyarrow as pa

FORMAT_KEY = b"rolecast.format"
FORMAT_VERSION = 1

_TEXT = pa.string()
_TEXTS = pa.list_(_TEXT)
_INT = pa.int64()


def _table(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns, metadata={FORMAT_KEY: str(FORMAT_VERSION)})


CHARACTERS = _table(
    character_id=_TEXT,
    name=_TEXT,
    work=_TEXT,
    language=_TEXT,
    aliases=_TEXTS,
    speeches=_INT,
    description=_TEXT,
    catchphrases=_TEXTS,
    machine=pa.bool_(),
)

LINES = _table(
    line_id=_TEXT,
    work=_TEXT,
    scene=_TEXT,
    position=_INT,
    speaker=_TEXT,
    text=_TEXT,
    file=_TEXT,
    file_line=_INT,
)

SAMPLES = _table(
    id=_TEXT,
    character_id=_TEXT,
    character=_TEXT,
    work=_TEXT,
    language=_TEXT,
    recipe=_TEXT,
    split=_TEXT,
    group=_TEXT,
    slot=_TEXT,
    attempt=_INT,
    messages=pa.list_(pa.struct({"role": _TEXT, "content": _TEXT})),
    references=_TEXTS,
    plain_answer=_TEXT,
    evidence=_TEXTS,
    teacher=_TEXT,
    meta=_TEXT,
)

REJECTS = _table(**{field.name: field.type for field in SAMPLES}, reason=_TEXT, detail=_TEXT)

SCORES = _table(
    sample_id=_TEXT,
    character_id=_TEXT,
    recipe=_TEXT,
    split=_TEXT,
    group=_TEXT,
    candidate=_TEXT,
    reply=_TEXT,
    metric=_TEXT,
    dimension=_TEXT,
    judge=_TEXT,
    opponent=_TEXT,
    order=_INT,
    value=pa.float64(),
    error=_TEXT,
    words=_INT,
    truncated=pa.bool_(),
    explanation=_TEXT,
    prompt_tokens=_INT,
)

TABLES = {
    "characters": CHARACTERS,
    "lines": LINES,
    "samples": SAMPLES,
    "rejects": REJECTS,
    "scores": SCORES,
}
