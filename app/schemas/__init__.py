"""The shapes of requests. Unknown members are rejected everywhere."""
