"""Reading the logs that messengers and SillyTavern export, and chats that were pasted as text."""
