"""Running a turn: its segments, model calls and checkpoints."""
