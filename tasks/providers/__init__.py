"""Model providers. Each adapter turns the same Prompt into its request, and its events into the same Reply."""
