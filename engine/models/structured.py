"""Structured output: the JSON Schema that a request sends, and parsing the JSON in its reply.

A reply's shape is a pydantic model.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ..text.words import replace_surrogates

Shape = TypeVar("Shape", bound=BaseModel)

# The schema is part of a journal key, so it keeps only keywords that constrain the reply. Titles
# and descriptions would change with a docstring or a pydantic release.
_CONSTRAINT_KEYWORDS = ("type", "enum", "const", "minimum", "maximum", "minItems", "maxItems")
_OPENING_BRACKET = re.compile(r"[{\[]")
_MAX_BRACKETS_TRIED = 200
_DECODER = json.JSONDecoder(strict=False)


@cache
def schema_of(shape: type[BaseModel], max_items: int | None = None) -> dict[str, Any]:
    """Build the strict JSON Schema of one `shape`, or with `max_items` of `{"items": [...]}`."""
    pydantic_schema = shape.model_json_schema()
    item_schema = _strict_schema(pydantic_schema, pydantic_schema.get("$defs", {}))
    if max_items is None:
        return item_schema
    array_schema = {"type": "array", "items": item_schema, "minItems": 1, "maxItems": max_items}
    return _object_schema({"items": array_schema})


def parse_all(text: str, shape: type[Shape]) -> list[Shape]:
    """Parse every `shape` in a reply, whatever fences, prose or wrapper surround them."""
    items: list[Shape] = []
    parsed_until = 0
    for bracket in islice(_OPENING_BRACKET.finditer(text), _MAX_BRACKETS_TRIED):
        if bracket.start() < parsed_until:
            continue
        with suppress(ValueError, RecursionError):
            value, parsed_until = _DECODER.raw_decode(text, bracket.start())
            items += _matching_objects(_clean_strings(value), shape)
    return items


def _matching_objects(value: Any, shape: type[Shape]) -> Iterator[Shape]:
    """Yield the outermost objects in a JSON value that are valid as `shape`."""
    if isinstance(value, dict):
        try:
            yield shape.model_validate(value)
            return
        except ValidationError:
            value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _matching_objects(item, shape)


def _clean_strings(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _clean_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_clean_strings(item) for item in value]
    if isinstance(value, str):
        return replace_surrogates(value).strip()
    return value


def _strict_schema(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Inline references, require every property, and drop what constrains nothing."""
    if "$ref" in schema:
        _, _, name = schema["$ref"].rpartition("/")
        return _strict_schema(definitions[name], definitions)
    if "properties" in schema:
        properties = schema["properties"].items()
        return _object_schema({key: _strict_schema(item, definitions) for key, item in properties})
    strict = {key: schema[key] for key in _CONSTRAINT_KEYWORDS if key in schema}
    if "items" in schema:
        strict["items"] = _strict_schema(schema["items"], definitions)
    if "anyOf" in schema:
        strict["anyOf"] = [_strict_schema(option, definitions) for option in schema["anyOf"]]
    return strict


def _object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
