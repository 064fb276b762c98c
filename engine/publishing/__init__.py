"""From the shards' files to the tables that users read."""
