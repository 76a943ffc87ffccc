"""The Celery application."""

from celery import Celery, signals


def _leave_logging_alone(**_: object) -> None:
    """Celery sets logging up itself unless this signal has a receiver."""


def create_celery() -> Celery:
    # Imported here and not named to Celery, which would look for it in the current directory first.
    import celeryconfig

    signals.setup_logging.connect(_leave_logging_alone)
    return Celery("turnkeep", config_source=celeryconfig, fixups=[])
