"""Lore, facts and secrets. `Knowledge` decides what a character may see and say, in every stage."""
