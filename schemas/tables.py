"""The Arrow schema of each table."""

import pyarrow as pa

FORMAT_KEY = b"rolecast.format"
"""The key in a Parquet file's metadata that holds `FORMAT_VERSION`."""
FORMAT_VERSION = 2

_TEXT = pa.string()
_TEXT_LIST = pa.list_(_TEXT)
_INT = pa.int64()
_MESSAGES = pa.list_(pa.struct({"role": _TEXT, "content": _TEXT}))


def _table(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns, metadata={FORMAT_KEY: str(FORMAT_VERSION)})


CHARACTERS = _table(
    character_id=_TEXT,
    name=_TEXT,
    work=_TEXT,
    language=_TEXT,
    aliases=_TEXT_LIST,
    speeches=_INT,
    description=_TEXT,
    catchphrases=_TEXT_LIST,
    machine=pa.bool_(),
    style=_TEXT,
    habits=_TEXT,
    facts=pa.list_(pa.struct({"kind": _TEXT, "text": _TEXT, "line_ids": _TEXT_LIST})),
    source_id=_TEXT,
    tags=_TEXT_LIST,
    meta=_TEXT,
    as_of=_INT,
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
    stretch=_TEXT,
    split=_TEXT,
    held_out=pa.bool_(),
    chapter=_INT,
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
    messages=_MESSAGES,
    references=_TEXT_LIST,
    plain_answer=_TEXT,
    evidence=_TEXT_LIST,
    teacher=_TEXT,
    meta=_TEXT,
    call_ids=_TEXT_LIST,
    run=_TEXT,
    source_id=_TEXT,
    tags=_TEXT_LIST,
)

CAST_COLUMNS = ("source_id", "tags")
"""The columns that `samples` and `rejects` copy from `characters` each time they are published."""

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
    run=_TEXT,
)

PLAYTESTS = _table(
    character_id=_TEXT,
    candidate=_TEXT,
    split=_TEXT,
    player=_TEXT,
    turn=_INT,
    message=_TEXT,
    reply=_TEXT,
    truncated=pa.bool_(),
    faults=pa.list_(pa.struct({"metric": _TEXT, "reason": _TEXT, "words": _TEXT})),
    error=_TEXT,
)

CALLS = _table(
    call_id=_TEXT,
    run=_TEXT,
    time=pa.timestamp("ms", tz="UTC"),
    character_id=_TEXT,
    recipe=_TEXT,
    teacher=_TEXT,
    endpoint=_TEXT,
    messages=_MESSAGES,
    sampling=_TEXT,
    reply=_TEXT,
    input_tokens=_INT,
    output_tokens=_INT,
    usd=pa.float64(),
)

TABLES = {
    "characters": CHARACTERS,
    "lines": LINES,
    "samples": SAMPLES,
    "rejects": REJECTS,
    "scores": SCORES,
    "playtests": PLAYTESTS,
    "calls": CALLS,
}
