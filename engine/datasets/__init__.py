"""Ready-made data sets, as rows of our tables."""
