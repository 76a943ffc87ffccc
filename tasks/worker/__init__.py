"""What a worker's tasks share: its slots, its heartbeat and its drain."""
