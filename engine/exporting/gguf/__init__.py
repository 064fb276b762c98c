"""The `gguf` format: a student as the one file that llama.cpp, Ollama and games load."""
