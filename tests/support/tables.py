"""Putting ready-made rows into an output."""

from rolecast.engine.store.publication import open_publication


def publish_table(output, name, parts, metadata=None):
    """Publish one table by itself, and count its rows."""
    with open_publication(output) as publication:
        return publication.add_table(name, parts, metadata)
