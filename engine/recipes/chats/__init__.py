"""The `chats` recipe, and the simulated players that it chats with."""
