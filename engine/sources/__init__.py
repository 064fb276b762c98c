"""Readers that turn users' files into lines."""
