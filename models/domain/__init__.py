"""The typed records, and their public views."""
