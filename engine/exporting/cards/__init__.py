"""The `cards` format: each character as a card that chat front ends import."""
