"""Who speaks, and what they are like."""
