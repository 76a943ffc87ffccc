"""API keys, provider keys, signing keys and encryption."""
