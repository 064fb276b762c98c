"""Talking to a trained student, at the terminal or through an endpoint."""
