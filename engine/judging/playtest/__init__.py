"""Playtests: players chat with each candidate, and the faults of its replies are counted."""
