"""Transitions: pure functions that fill in a Change. No SQL and no I/O."""
