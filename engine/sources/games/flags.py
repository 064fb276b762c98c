"""Following the variables that a menu's choices set, to the conditions that answer them."""

import re
from typing import Generic, TypeVar

Choice = TypeVar("Choice")

# `drink == "tea"`, `$drink is 2`, `asked` or `not asked`.
_SIMPLE_TEST = re.compile(
    r"(?P<negated>not |!)?\$?(?P<name>[\w.]++)(?: *+(?:==|is|eq) *+(?P<value>\S.*))?"
)
_NAME = re.compile(r"[\w.]+")


class ChoiceFlags(Generic[Choice]):
    """The values that the choices of one menu give to variables."""

    def __init__(self) -> None:
        self._choices: dict[str, dict[str, Choice]] = {}

    def add(self, assignment: str, choice: Choice) -> None:
        """Record that a choice runs `variable = value`."""
        name, _, value = assignment.partition("=")
        self._choices.setdefault(name.strip(), {}).setdefault(_plain(value), choice)

    def are_in(self, test: str) -> bool:
        """Tell whether a test looks at any of the variables."""
        return any(name in self._choices for name in _NAME.findall(test))

    def choice_for(self, test: str) -> Choice | None:
        """Return the choice that makes a test true, if the test is simple enough to tell."""
        simple = _SIMPLE_TEST.fullmatch(test.strip("() "))
        if not simple or (simple["negated"] and simple["value"]):
            return None
        value = simple["value"] or ("false" if simple["negated"] else "true")
        return self._choices.get(simple["name"], {}).get(_plain(value))


def _plain(value: str) -> str:
    return value.strip("\"' ").lower()
