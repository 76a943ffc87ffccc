"""What callers and operators read: feeds, lists and reports."""
