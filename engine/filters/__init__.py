"""Reasons to reject a sample."""
