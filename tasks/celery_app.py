"""The Celery application."""

import time

from celery import Celery, signals

from models.errors import Unavailable
from tasks.bus.link import RECONNECT_SECONDS, Link


def _leave_logging_alone(**_: object) -> None:
    """Celery sets logging up itself unless this signal has a receiver."""


def create_celery(link: Link) -> Celery:
    """Waits for Postgres, which knows the prefix of this installation's queues."""
    # Imported here and not named to Celery, which would look for it in the current directory first.
    import celeryconfig

    signals.setup_logging.connect(_leave_logging_alone)
    celery = Celery("turnkeep", config_source=celeryconfig, fixups=[])
    celery.conf.broker_transport_options = celeryconfig.broker_transport_options | {"global_keyprefix": _prefix(link)}
    celery.link = link
    return celery


def _prefix(link: Link) -> str:
    while True:
        try:
            return link.prefix
        except Unavailable as error:
            link.troubles.note("waiting for Postgres", error)
            time.sleep(RECONNECT_SECONDS)
