"""What the simulator writes: made-up words, instances of a schema, and faulty replies."""

import json
from random import Random
from typing import Any

TRANSPORT_FAULTS = ("http500", "http503", "drop", "hang", "html", "error_in_200")
"""Faults that give no reply, and are not billed."""
REPLY_FAULTS = ("refusal", "ai_identity", "truncated", "null", "filtered", "fenced", "think")
SOUND_REPLY = r"^[A-Z][a-z]{3}( [a-z]{4})+\.$"
"""The pattern of a reply that follows no schema. Any other text is a fault's."""

_SYLLABLES = [onset + vowel for onset in "bdfghlmnprstvw" for vowel in "aeiou"]
_WORDS = [first + second for first in _SYLLABLES for second in _SYLLABLES]
_REFUSAL = "I'm sorry, but I can't help with that request."
_AI_IDENTITY = "As an AI language model, I do not have personal experiences. "
_CHANCE_OF_HIGH = 0.8
_CHANCE_OF_TRUE = 0.9


def write_reply(
    schema: dict[str, Any] | None, words: int, fault: str | None, rng: Random
) -> tuple[str | None, str]:
    """Return a reply's content and its finish reason."""
    if schema:
        text = json.dumps(_instance(schema, schema.get("$defs", {}), "", rng))
    else:
        text = _sentence(words, ".", rng)
    match fault:
        case "refusal":
            return _REFUSAL, "stop"
        case "ai_identity" if not schema:
            return _AI_IDENTITY + text, "stop"
        case "truncated":
            return text[: len(text) // 2], "length"
        case "null":
            return None, "stop"
        case "filtered":
            return None, "content_filter"
        case "fenced" if schema:
            return f"```json\n{text}\n```", "stop"
        case "think":
            return f"<think>The user wants a reply in character.</think>\n{text}", "stop"
    return text, "stop"


def _sentence(words: int, end: str, rng: Random) -> str:
    return " ".join(rng.choices(_WORDS, k=words)).capitalize() + end


def _instance(schema: dict[str, Any], definitions: dict[str, Any], key: str, rng: Random) -> Any:
    """A random value of the schema for the property `key`. Most verdicts are favourable."""

    def nested(subschema: dict[str, Any], name: str = key) -> Any:
        return _instance(subschema, definitions, name, rng)

    match schema:
        case {"$ref": path}:
            return nested(definitions[path.rpartition("/")[2]])
        case {"const": value}:
            return value
        case {"enum": values}:
            is_high = "high" in values and rng.random() < _CHANCE_OF_HIGH
            return "high" if is_high else rng.choice(values)
        case {"anyOf": options}:
            return nested(next(option for option in options if option.get("type") != "null"))
        case {"type": [first, *_]}:
            return nested(schema | {"type": first})
        case {"type": "object"}:
            return {name: nested(each, name) for name, each in schema.get("properties", {}).items()}
        case {"type": "array"}:
            count = schema.get("maxItems", max(3, schema.get("minItems", 0)))
            return [nested(schema.get("items", {})) for _ in range(count)]
        case {"type": "integer" | "number"}:
            minimum = int(schema.get("minimum", 1))
            return rng.randint(minimum, int(schema.get("maximum", minimum + 4)))
        case {"type": "boolean"}:
            return "machine" not in key and rng.random() < _CHANCE_OF_TRUE
    text = _sentence(rng.randint(8, 20), "?" if "question" in key else ".", rng)
    return text[: schema.get("maxLength")]
