"""Likeness: how near a candidate comes to a character's real lines, measured with no judge."""
