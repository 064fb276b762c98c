"""A whole job's data set: its stages, its estimate and its summary."""
