"""Celery's worker process, as a process manager expects one to behave."""

import signal
import sys
from typing import Any

from celery.apps import worker


class CeleryWorker(worker.Worker):
    def install_platform_tweaks(self, controller: Any) -> None:
        worker.safe_say = lambda *_, **__: None  # it prints past the log, which already tells of a shutdown
        super().install_platform_tweaks(controller)
        # Celery would re-execute itself on SIGHUP, and lose a SIGTERM that came meanwhile. There is nothing to reload.
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM) if sys.stdout.isatty() else signal.SIG_IGN)
