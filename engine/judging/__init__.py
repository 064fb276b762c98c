"""Scoring candidates on held-out samples."""
