"""The job file's `students`."""

from .section import Section


class Student(Section):
    """A model to train."""

    model: str
