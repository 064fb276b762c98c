"""The verdict in plain words: whether a student is better than its base, and what to try next."""
