"""The figures that the cases yield."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One measured value beside its target. `met` is None if it has no target."""

    what: str
    value: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "met", False: "MISSED", None: ""}[self.met]
        return f"{self.what:48}{self.value:>12}   {self.target:24}{verdict}".rstrip()


def at_least(what: str, value: float, bound: float, form: str = ",.0f") -> Figure:
    return Figure(what, format(value, form), f"at least {bound:{form}}", value >= bound)


def at_most(what: str, value: float, bound: float, form: str = ",.0f") -> Figure:
    return Figure(what, format(value, form), f"at most {bound:{form}}", value <= bound)


def print_figures(figures: Iterable[Figure], prefix: str = "") -> bool:
    """Print each as it comes, and return whether any missed its target."""
    missed = False
    for figure in figures:
        print(f"{prefix}{figure}", flush=True)
        missed |= figure.met is False
    return missed
