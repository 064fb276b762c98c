"""Reading the logs that SillyTavern, Telegram, WhatsApp, Discord and WeChat export."""
