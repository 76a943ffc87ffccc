"""State and its rules. Nothing here knows about HTTP or Celery."""
