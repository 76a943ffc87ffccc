"""Measurements of turnkeep alone, at scale: `python -m tests.bench.scale [NAME...]`."""
