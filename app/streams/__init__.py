"""Streams: from Redis and Postgres to typed events, and from those to a wire format."""
