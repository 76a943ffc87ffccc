"""The parts that every kind of process has. They are built here, handed to what needs them, and started together."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from models.settings import Settings
from models.storage.database import Database
from models.storage.store import Store
from tasks.bus.link import Link
from tasks.bus.sender import Sender
from tasks.checking.checker import Checker
from tasks.effects import Effects
from tasks.egress.client import Egress


class Part(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...


@contextmanager
def running(*parts: Part) -> Iterator[None]:
    """Starts the parts in order, and stops them in reverse."""
    with ExitStack() as started:
        for part in parts:
            part.start()
            started.callback(part.stop)
        yield


class Runtime:
    """Building one connects to nothing and starts nothing."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.db = Database(settings.database_url, settings.database_connections)
        self.store = Store(self.db, settings.lease)
        self.link = Link(settings.redis_url, self.db)
        self.sender = Sender(self.link)
        self.effects = Effects(self.store, self.sender)
        self.egress = Egress(settings)
        self.checker = Checker()

    def start(self) -> None:
        self.db.start()
        self.sender.start()

    def stop(self) -> None:
        self.sender.stop()
        self.checker.stop()
        self.egress.stop()
        self.link.stop()
        self.db.stop()
