"""Proof generation and ranking by a language model on an OpenAI-compatible server."""
