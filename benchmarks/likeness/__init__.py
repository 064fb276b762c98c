"""Whether likeness orders known candidates rightly, has honest intervals, and is fast."""
