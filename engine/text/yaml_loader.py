"""The YAML of a job and its files: its limits, and text that stays as it was typed."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

import yaml
from pydantic import BaseModel

MAX_DEPTH = 64
MAX_REPEATED_CHARS = 5_000_000
"""The most that aliases may repeat. A few lines of them can stand for gigabytes."""

_MERGE_KEY = "<<"
_TAG_PREFIX = "tag:yaml.org,2002:"
_SCALAR_TAGS = ("bool", "int", "float", "null", "timestamp")


class PastLimit(yaml.MarkedYAMLError):
    """YAML that is valid, but too deep or too large to be a job."""


@dataclass(frozen=True)
class Scalar:
    """A value such as `007` or `No`, which is a number or a truth to YAML, and may be a name."""

    value: Any
    text: str


class _Extent(NamedTuple):
    """The size of a node with its aliases written out."""

    chars: int
    depth: int


class JobLoader(yaml.SafeLoader):
    """Loads data whose keys are strings, and whose other scalars are strings or `Scalar`s.

    It refuses a key that is given twice, where PyYAML keeps the last.
    """

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        self._repeated_chars = 0
        self._extents: dict[yaml.Node, _Extent] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()
        self._depth += 1
        self._check_depth(self._depth, event)
        node = super().compose_node(parent, index)
        assert node
        self._depth -= 1
        if isinstance(event, yaml.AliasEvent):
            self._check_alias(node, event)
        else:
            self._extents[node] = self._measure(node)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        # `!!map` on another kind of node is left for PyYAML to refuse.
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if not isinstance(key, yaml.ScalarNode) or key.value == _MERGE_KEY:
                continue
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                )
            seen.add(key.value)
            # A character may be called No, On or 1984.
            key.tag = f"{_TAG_PREFIX}str"
        return super().construct_mapping(node, deep)

    def construct_typed_scalar(self, node: yaml.ScalarNode) -> Scalar | str:
        """Pair a scalar's value with its text. One with no value, as `2024-13-45`, is text."""
        text = str(self.construct_scalar(node))
        try:
            return Scalar(yaml.SafeLoader.yaml_constructors[node.tag](self, node), text)
        except (ValueError, LookupError, AttributeError):
            return text

    def _measure(self, node: yaml.Node) -> _Extent:
        if isinstance(node, yaml.ScalarNode):
            return _Extent(chars=len(node.value) + 1, depth=1)
        children = node.value
        if isinstance(node, yaml.MappingNode):
            children = [child for pair in node.value for child in pair]
        extents = [self._extents[child] for child in children]
        chars = sum(extent.chars for extent in extents)
        depth = max((extent.depth for extent in extents), default=0)
        return _Extent(chars + 1, depth + 1)

    def _check_alias(self, node: yaml.Node, event: yaml.Event) -> None:
        extent = self._extents.get(node)
        if extent is None:
            raise _past_limit("this alias is inside its own anchor, and so never ends", event)
        self._check_depth(self._depth + extent.depth, event)
        self._repeated_chars += extent.chars
        if self._repeated_chars > MAX_REPEATED_CHARS:
            limit = f"{MAX_REPEATED_CHARS:,} characters"
            raise _past_limit(f"its aliases repeat more than the limit of {limit}", event)

    def _check_depth(self, depth: int, event: yaml.Event) -> None:
        if depth > MAX_DEPTH:
            raise _past_limit(f"it is nested deeper than the limit of {MAX_DEPTH} levels", event)


for _tag in _SCALAR_TAGS:
    JobLoader.add_constructor(_TAG_PREFIX + _tag, JobLoader.construct_typed_scalar)


def resolve_scalars(data: Any, annotation: Any) -> Any:
    """Copy loaded data with each `Scalar` as its text where the type wants text, else its value."""
    options = list(_alternatives(annotation))
    if isinstance(data, Scalar):
        if len(options) == 1 and get_origin(options[0]) is list:
            # Some lists may be written as their only item.
            options = list(_alternatives(get_args(options[0])[0]))
        return data.text if _means_text(data, options) else data.value
    if isinstance(data, dict):
        return {key: resolve_scalars(item, _type_at(options, key)) for key, item in data.items()}
    if isinstance(data, list | tuple):
        item_types = [get_args(option)[0] for option in options if get_origin(option) is list]
        item_type = item_types[0] if item_types else Any
        if all(map(_is_section, _alternatives(item_type))):
            # A section in a list may be written as the text of its main key.
            item_type = item_type | str
        return [resolve_scalars(item, item_type) for item in data]
    return data


def _past_limit(problem: str, event: yaml.Event) -> PastLimit:
    return PastLimit(problem=problem, problem_mark=event.start_mark)


def _alternatives(annotation: Any) -> Iterator[Any]:
    """Yield the members of a union, without their constraints."""
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for member in get_args(annotation):
            yield from _alternatives(member)
    else:
        yield annotation


def _means_text(scalar: Scalar, options: list[Any]) -> bool:
    if str not in options or not scalar.text:
        return False
    is_wanted_number = type(scalar.value) is int and float in options
    return type(scalar.value) not in options and not is_wanted_number


def _is_section(option: Any) -> bool:
    return isinstance(option, type) and issubclass(option, BaseModel)


def _type_at(options: list[Any], key: str) -> Any:
    """Return the type of a key's value, in the first of the types that has such a key."""
    for option in options:
        if get_origin(option) is dict:
            return get_args(option)[1]
        if _is_section(option) and key in option.model_fields:
            return option.model_fields[key].annotation
    return Any
