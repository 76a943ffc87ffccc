"""Celery's worker process, as a process manager expects one to behave."""

import logging
import signal
import sys
import warnings
from typing import Any

from celery.apps import worker
from celery.exceptions import CPendingDeprecationWarning
from celery.worker.consumer import consumer


def _is_not_about_pacing(record: logging.LogRecord) -> bool:
    """While Redis refuses it, Celery paces its reconnections, and logs each pause as a crash."""
    return not str(record.msg).startswith("Frequent restarts")


class CeleryWorker(worker.Worker):
    def install_platform_tweaks(self, controller: Any) -> None:
        worker.safe_say = lambda *_, **__: None  # it prints past the log, which already tells of a shutdown
        warnings.simplefilter(
            "ignore", CPendingDeprecationWarning
        )  # about tasks that are acknowledged late; ours are not
        logging.getLogger(consumer.__name__).addFilter(_is_not_about_pacing)
        super().install_platform_tweaks(controller)
        # Celery would re-execute itself on SIGHUP, and lose a SIGTERM that came meanwhile. There is nothing to reload.
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM) if sys.stdout.isatty() else signal.SIG_IGN)
