"""Checks of local models and training on a GPU. `python -m benchmarks.gpu` runs them."""
