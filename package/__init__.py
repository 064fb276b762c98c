"""Teach language models to play characters. The commands are functions in `rolecast.jobs`."""

__version__ = "0.2.0"
