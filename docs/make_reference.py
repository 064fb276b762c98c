"""Generate docs/reference.md and docs/job.schema.json from the code.

The text comes from the command line's help, the docstrings in `schemas/` and the built-in
personality scales. To change the reference, edit those and run `make reference`.
"""

import inspect
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import typer
import yaml
from typer.core import TyperArgument, TyperGroup, TyperOption

import rolecast.jobs
from rolecast.jobs.cli import app
from rolecast.schemas import TABLES, Job
from rolecast.schemas.column_meanings import COLUMN_MEANINGS
from rolecast.schemas.students import PRESETS
from rolecast.schemas.tables import FORMAT_KEY, FORMAT_VERSION

DOCS = Path(__file__).parent
SCALES_FILE = DOCS.parent / "engine" / "recipes" / "personality" / "scales.yaml"

JsonSchema = dict[str, Any]

_TYPE_NAMES = {"string": "text", "boolean": "true or false", "object": "mapping"}
_BOUNDS = {
    "minimum": "≥ {}",
    "exclusiveMinimum": "> {}",
    "maximum": "≤ {}",
    "exclusiveMaximum": "< {}",
    "minItems": "length ≥ {}",
    "minLength": "length ≥ {}",
    "pattern": "matches `{}`",
}


def main() -> None:
    """Write the generated files into docs/."""
    for name, text in generated_files().items():
        (DOCS / name).write_text(text, encoding="utf-8")


def generated_files() -> dict[str, str]:
    """Return the text of each generated file, by its name in docs/."""
    job_schema = Job.model_json_schema()
    blocks = [
        "# Reference",
        "`make reference` generates this page from the code. It lists the [commands](#commands), "
        "the keys of [the job file](#the-job-file), the [training presets](#training-presets), "
        "the [personality scales](#personality-scales), the columns of the [tables](#tables) and "
        "the [Python functions](#python-functions).",
        *_commands(),
        *_JobFileReference(job_schema).blocks(),
        *_training_presets(),
        *_personality_scales(),
        *_tables(),
        *_python_functions(),
    ]
    return {
        "reference.md": "\n\n".join(blocks) + "\n",
        "job.schema.json": json.dumps(job_schema, indent=1) + "\n",
    }


class _JobFileReference:
    """The job file's keys, with one table for each section of its JSON Schema.

    A section that several keys share, such as a model's, stands under the first of those keys.
    """

    def __init__(self, job_schema: JsonSchema) -> None:
        self._job_schema = job_schema
        self._sections: dict[str, JsonSchema] = job_schema["$defs"]
        self._headings: dict[str, str] = {}
        self._name_sections(job_schema, path="")

    def blocks(self) -> Iterator[str]:
        """Yield the Markdown blocks: the top-level keys, and then each section."""
        yield "## The job file"
        yield self._job_schema["description"]
        yield self._key_table(self._job_schema, omit=())
        shown: list[str] = []
        for name, heading in self._headings.items():
            section = self._sections[name]
            yield f"### {heading}"
            yield section["description"]
            inherited = {}
            if base := self._base_of(section, shown):
                inherited = self._sections[base]["properties"]
                yield f"It also takes the keys of {self._link(base)}."
            yield self._key_table(section, omit=inherited)
            shown.append(name)

    def _name_sections(self, section: JsonSchema, path: str) -> None:
        """Head each section below this one with the first key path that reaches it."""
        for key, schema in _keys(section).items():
            nested = list(_nested_sections(schema, path + key))
            for name, nested_path in nested:
                if name in self._headings:
                    continue
                self._headings[name] = f"`{nested_path}`"
                if len(nested) > 1:
                    # The alternatives under one key are told apart by a key that each requires.
                    self._headings[name] += f" with `{self._sections[name]['required'][0]}`"
                self._name_sections(self._sections[name], f"{nested_path}.")

    def _base_of(self, section: JsonSchema, shown: list[str]) -> str | None:
        """Return a section already shown whose keys this one extends, if there is one."""
        keys = section["properties"]
        for name in shown:
            base_keys = self._sections[name]["properties"]
            has_all = all(keys.get(key) == schema for key, schema in base_keys.items())
            if has_all and len(keys) > len(base_keys):
                return name
        return None

    def _key_table(self, section: JsonSchema, omit: Iterable[str]) -> str:
        rows = []
        for key, schema in _keys(section).items():
            if key in omit:
                continue
            is_required = key in section.get("required", ())
            default = "required" if is_required else _key_default(schema)
            meaning = schema.get("description") or self._section_description(schema)
            rows.append([f"`{key}`", self._type(schema), default, meaning])
        return _markdown_table(["Key", "Type and range", "Default", "Meaning"], rows)

    def _section_description(self, schema: JsonSchema) -> str:
        return self._sections[_section_name(schema)]["description"] if "$ref" in schema else ""

    def _type(self, schema: JsonSchema) -> str:
        if "$ref" in schema:
            return f"keys of {self._link(_section_name(schema))}"
        if "anyOf" in schema:
            choices = [choice for choice in schema["anyOf"] if choice.get("type") != "null"]
            return ", or ".join(self._type(choice) for choice in choices)
        if "enum" in schema:
            return ", ".join(f"`{value}`" for value in schema["enum"])
        json_type: str = schema["type"]
        if json_type == "array":
            name = f"list of {self._item_type(schema['items'])}"
        elif values := _mapping_values(schema):
            name = f"mapping to {self._item_type(values)}"
        else:
            name = _TYPE_NAMES.get(json_type, json_type)
        bounds = [text.format(schema[bound]) for bound, text in _BOUNDS.items() if bound in schema]
        return ", ".join([name, *bounds])

    def _item_type(self, schema: JsonSchema) -> str:
        name = self._type(schema)
        return f"({name})" if "," in name else name

    def _link(self, name: str) -> str:
        heading = self._headings[name]
        anchor = re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
        return f"[{heading}](#{anchor})"


def _keys(section: JsonSchema) -> dict[str, JsonSchema]:
    """Return a section's keys, with NAME for those that the user names, such as their recipes."""
    keys = dict(section["properties"])
    if user_named := _mapping_values(section):
        keys["NAME"] = user_named
    return keys


def _mapping_values(schema: JsonSchema) -> JsonSchema | None:
    """Return the schema of the values under user-named keys, if those have one."""
    if patterns := schema.get("patternProperties"):
        return next(iter(patterns.values()))
    values = schema.get("additionalProperties")
    return values if isinstance(values, dict) else None


def _nested_sections(schema: JsonSchema, path: str) -> Iterator[tuple[str, str]]:
    """Yield the name and key path of each section that a key's value may hold."""
    if "$ref" in schema:
        yield _section_name(schema), path
    for choice in schema.get("anyOf", ()):
        yield from _nested_sections(choice, path)
    if "items" in schema:
        yield from _nested_sections(schema["items"], f"{path}[]")
    if values := _mapping_values(schema):
        yield from _nested_sections(values, f"{path}.NAME")


def _section_name(schema: JsonSchema) -> str:
    return schema["$ref"].removeprefix("#/$defs/")


def _key_default(schema: JsonSchema) -> str:
    default = schema.get("default")
    # A section's defaults stand in its own table.
    if default is None or default == [] or isinstance(default, dict):
        return ""
    return _yaml_value(default)


def _commands() -> Iterator[str]:
    yield "## Commands"
    group = typer.main.get_command(app)
    assert isinstance(group, TyperGroup)
    for name, command in group.commands.items():
        yield f"### `rolecast {name}`"
        yield inspect.cleandoc(command.help or "")
        arguments = [param for param in command.params if isinstance(param, TyperArgument)]
        options = [param for param in command.params if isinstance(param, TyperOption)]
        rows = [
            [f"`{_usage(param)}`", _parameter_default(param), param.help or ""]
            for param in [*arguments, *options]
        ]
        yield _markdown_table(["Argument or flag", "Default", "Meaning"], rows)


def _usage(param: TyperArgument | TyperOption) -> str:
    placeholder = param.metavar or str(param.name).upper()
    if isinstance(param, TyperArgument):
        return placeholder
    return param.opts[0] if param.is_flag else f"{param.opts[0]} {placeholder}"


def _parameter_default(param: TyperArgument | TyperOption) -> str:
    if param.required:
        return "required"
    return f"`{param.default}`" if param.default else ""


def _training_presets() -> Iterator[str]:
    yield "## Training presets"
    rows = []
    for name, settings in PRESETS.items():
        assignments = [f"{key}: {_yaml_value(value)}" for key, value in settings.items()]
        rows.append([f"`{name}`", ", ".join(assignments)])
    yield _markdown_table(["Preset", "Sets"], rows)


def _personality_scales() -> Iterator[str]:
    yield "## Personality scales"
    scales = yaml.safe_load(SCALES_FILE.read_text(encoding="utf-8"))["scales"]
    rows = []
    for name, scale in scales.items():
        lowest, highest = scale["range"]
        for dimension, ends in scale["dimensions"].items():
            span = f"{lowest} to {highest}"
            rows.append([f"`{name}`", span, f"`{dimension}`", ends["high"], ends["low"]])
    yield _markdown_table(["Scale", "Range", "Dimension", "`high` means", "`low` means"], rows)


def _tables() -> Iterator[str]:
    yield "## Tables"
    yield f"Each file's metadata has `{FORMAT_KEY.decode()}`, which is now {FORMAT_VERSION}."
    for table, schema in TABLES.items():
        yield f"### `{table}`"
        meanings = COLUMN_MEANINGS[table]
        rows = [
            [f"`{column.name}`", _column_type(column.type), meanings.get(column.name, "")]
            for column in schema
        ]
        yield _markdown_table(["Column", "Type", "Meaning"], rows)


def _column_type(arrow_type: pa.DataType) -> str:
    if isinstance(arrow_type, pa.ListType):
        return f"list of {_column_type(arrow_type.value_type)}"
    if isinstance(arrow_type, pa.StructType):
        fields = ", ".join(field.name for field in arrow_type)
        return f"`{{{fields}}}`"
    return str(arrow_type)


def _python_functions() -> Iterator[str]:
    yield "## Python functions"
    yield "These are in `rolecast.jobs`, and their arguments match those of the commands."
    signatures = [f"- `{name}{_signature(name)}`" for name in rolecast.jobs.__all__]
    yield "\n".join(signatures)


def _signature(name: str) -> inspect.Signature:
    """Return a function's signature without annotations, whose class names are not public."""
    parameters = []
    for parameter in inspect.signature(getattr(rolecast.jobs, name)).parameters.values():
        default = parameter.default
        # A parameter that defaults to a function lets tests replace a part, and is not public.
        if inspect.isfunction(default):
            continue
        if isinstance(default, Path):
            default = default.as_posix()
        parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return inspect.Signature(parameters)


def _yaml_value(value: object) -> str:
    # PyYAML ends a document that is a bare scalar with a line of dots.
    text = yaml.safe_dump(value, default_flow_style=True, width=math.inf).splitlines()[0]
    return f"`{text}`"


def _markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [_markdown_row(header), "|" + "---|" * len(header)]
    lines += [_markdown_row(row) for row in rows]
    return "\n".join(lines)


def _markdown_row(cells: Sequence[str]) -> str:
    escaped = [" ".join(cell.split()).replace("|", "\\|") for cell in cells]
    return "| " + " | ".join(escaped) + " |"


if __name__ == "__main__":
    main()
