"""Redis: wake-ups for workers, and word to open streams. All of it may be lost."""
