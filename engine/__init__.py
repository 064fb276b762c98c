"""All the logic, as plain Python with no Ray."""
