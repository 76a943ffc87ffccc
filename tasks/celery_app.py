"""The Celery application."""

from celery import Celery

celery_app = Celery("turnkeep", config_source="celeryconfig", fixups=[])
