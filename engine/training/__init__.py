"""Fitting a student to the samples."""
