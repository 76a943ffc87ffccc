"""From a valid request to a committed turn or Session."""
