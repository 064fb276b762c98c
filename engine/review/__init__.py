"""The user's decisions on samples: the file that holds them, and what they make of a row."""
