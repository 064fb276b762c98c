"""The job file's `judge`."""

from .models import ModelSpec
from .section import Section


class JudgeSpec(Section):
    """Who is judged, and by whom."""

    model: ModelSpec | None = None
