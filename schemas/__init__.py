"""The job file, the tables' schemas and the records that users' recipes and filters handle."""

from .errors import BadInput, StoppedEarly
from .job import Job
from .records import Character, Line, Message, Rejection
from .tables import TABLES

__all__ = ["TABLES", "BadInput", "Character", "Job", "Line", "Message", "Rejection", "StoppedEarly"]
