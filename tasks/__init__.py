"""The work: model calls, tools, deliveries and upkeep, and the messages that set them going."""
