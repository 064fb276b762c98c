"""The speed, money and scale targets of `rolecast generate`, against a simulated provider."""
