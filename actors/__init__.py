"""Thin Ray wrappers around the engine."""
