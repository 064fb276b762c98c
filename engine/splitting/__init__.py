"""Splitting the source once, into stretches for training, for test questions and for likeness."""
