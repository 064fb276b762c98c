"""Models that answer requests, and the journal that stands before them."""
