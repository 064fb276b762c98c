"""Prompt templates: built in, pinned beside the journal, or the user's own.

A template is `prompts/<name>.<language>.jinja` beside the code that uses it. Values are inserted
as text and never read as template code.
"""

import json
import traceback
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2

from ..schemas.errors import BadInput
from ..schemas.records import Character, Message
from .name_lookup import closest_name
from .store.output import Output
from .store.pins import pin_files
from .store.shared_file import SharedFile
from .store.storage.storage_path import StoragePath, in_parallel
from .text.chinese import ChineseScript
from .text.language import primary_language
from .text.names import work_title

_ENVIRONMENT = jinja2.Environment(
    undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_ENVIRONMENT.filters["json"] = lambda value: json.dumps(value, ensure_ascii=False)
# A user's template whose name is at least this like a built-in one's is taken for a typing mistake.
_NEAR_MISS = 0.84


@dataclass(frozen=True, slots=True)
class _Template:
    """A template's text, and the file that it came from, for messages."""

    stem: str
    path: str
    source: str


class Prompts:
    """The templates of one run, by `<name>.<language>`. It can be pickled."""

    def __init__(
        self,
        templates: dict[str, _Template] | SharedFile[_Template],
        users_stems: Collection[str] = (),
    ) -> None:
        self._held = templates
        self._users_stems = users_stems

    @classmethod
    def load(
        cls, output: Output | None = None, folder: str | None = None, *, for_samples: bool = False
    ) -> "Prompts":
        """Load the built-in templates, and the user's over them.

        The built-in ones are read from the output's pins. `for_samples` takes today's templates of
        the recipes instead, which costs nothing because finished samples are kept. They then go
        into a scratch file, being too large to send with each character's shard.
        """
        built_in = _built_in_paths()
        paths: list[Path | StoragePath] = list(built_in)
        if output:
            pins = pin_files(output, {f"prompts/{path.name}": path for path in built_in})
            paths = [
                path if for_samples and _is_of_recipe(path) else pin
                for path, pin in zip(built_in, pins, strict=True)
            ]
        templates = {template.stem: template for template in in_parallel(_read_template, paths)}
        for path in built_in:
            # Only an edited pin can have a mistake, and compiling them all would delay the start.
            if templates[path.stem].source != _read_template(path).source:
                _check_syntax(templates[path.stem])
        users = _read_users_templates(Path(folder), templates) if folder else {}
        templates |= users
        if output and for_samples:
            return cls(SharedFile.of(output, _Template, list(templates.values())), list(users))
        return cls(templates, list(users))

    def users_templates(self, names: Collection[str] | None, language: str) -> dict[str, str]:
        """Return the user's own templates of these names that a language may be rendered with.

        Without `names`, return all that are not known to belong to another stage.
        """
        codes = language, primary_language(language), "en"
        of_other_stages = {
            path.name.partition(".")[0] for path in _built_in_paths() if not _is_of_recipe(path)
        }
        templates = {}
        for stem in self._users_stems:
            name, _, code = stem.partition(".")
            is_used = name not in of_other_stages if names is None else name in names
            if is_used and code in codes:
                templates[stem] = self._templates[stem].source
        return templates

    def in_script(self, chinese: ChineseScript) -> "Prompts":
        """Return these templates, with the Chinese ones converted for a traditional character.

        A teacher follows the script of its examples sooner than an instruction.
        """
        if not chinese.traditional:
            return self
        converted = {
            stem: replace(template, source=chinese.convert(template.source))
            for stem, template in self._templates.items()
            if stem.endswith(".zh")
        }
        return Prompts(self._templates | converted)

    def text(self, name: str, language: str, /, **values: Any) -> str:
        """Render a template. English stands in for a language that has none."""
        primary = primary_language(language)
        template = self._find(name, language, primary)
        character = values.get("character")
        if isinstance(character, Character) and work_title(character.work) != character.work:
            values["character"] = replace(character, work=work_title(character.work))
        try:
            return _compile(template.source).render(values, language=primary).strip()
        except Exception as error:
            # An expression in a template can raise anything that Python can.
            given = ", ".join(sorted({*values, "language"}))
            where = _location(template, error)
            raise BadInput(f"{where}: {error}. This template is given: {given}") from None

    def messages(self, name: str, language: str, /, **values: Any) -> list[Message]:
        """Render a chat, whose turns are `{% call turn("user") %}...{% endcall %}` blocks.

        A template without such blocks is one user turn.
        """
        turns: list[Message] = []

        def turn(role: str, caller: Callable[[], str]) -> str:
            if role not in ("system", "user", "assistant"):
                raise ValueError(f"a turn is system, user or assistant, not '{role}'")
            turns.append({"role": role, "content": caller().strip()})
            return ""

        outside_turns = self.text(name, language, turn=turn, **values)
        if not turns and not outside_turns:
            raise BadInput(f"the template '{name}' gives an empty prompt; write one, or remove it")
        return turns or [{"role": "user", "content": outside_turns}]

    @property
    def _templates(self) -> dict[str, _Template]:
        return _read_shared(self._held) if isinstance(self._held, SharedFile) else self._held

    def _find(self, name: str, language: str, primary: str) -> _Template:
        for code in (language, primary, "en"):
            template = self._templates.get(f"{name}.{code}")
            if template:
                return template
        raise BadInput(f"there is no template {name}.en.jinja; add it to the `prompts` folder")


@lru_cache(maxsize=4)
def _read_shared(file: SharedFile[_Template]) -> dict[str, _Template]:
    return {template.stem: template for template in file.read_uncached()}


def _built_in_paths() -> list[Path]:
    return sorted(Path(__file__).parent.rglob("prompts/*.jinja"))


def _is_of_recipe(built_in: Path) -> bool:
    return built_in.parent.parent.name == "recipes"


@lru_cache(maxsize=256)
def _compile(source: str) -> jinja2.Template:
    return _ENVIRONMENT.from_string(source)


def _location(template: _Template, error: Exception) -> str:
    """Return the template's file, with the line that raised if the traceback has it."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == "<template>":
            return f"{template.path}:{frame.lineno}"
    return template.path


def _read_template(path: Path | StoragePath) -> _Template:
    try:
        source = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"{path}: cannot read the template ({error.strerror})") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: save the template as UTF-8") from None
    return _Template(path.name.removesuffix(".jinja"), str(path), source)


def _check_syntax(template: _Template) -> None:
    try:
        _compile(template.source)
    except jinja2.TemplateSyntaxError as error:
        raise BadInput(f"{template.path}:{error.lineno}: {error.message}") from None


def _read_users_templates(folder: Path, built_in_stems: Collection[str]) -> dict[str, _Template]:
    paths = sorted(folder.glob("*.jinja"))
    if not paths:
        raise BadInput(f"{folder}: `prompts` must name a folder of <name>.<language>.jinja files")
    built_in_names = sorted({stem.partition(".")[0] for stem in built_in_stems})
    for path in paths:
        name, _, language = path.stem.partition(".")
        # Other names are for users' own recipes, but a near miss would be ignored in silence.
        closest = closest_name(name, built_in_names, cutoff=_NEAR_MISS) or name
        if not language or closest != name:
            meant = f"{closest}.{language or 'en'}.jinja"
            raise BadInput(f"{path}: no template has this name; did you mean {meant}?")
    templates = {path.stem: _read_template(path) for path in paths}
    for template in templates.values():
        _check_syntax(template)
    return templates
