"""What every route needs from HTTP: who is calling, what they sent, and how to answer."""
