"""The owner of an App, who stores things and remembers what was sent and what should come of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tests.support.api import Api, Script, Turn
from tests.support.peers import reply

COMPLETED = ("completed", "end_turn")


class Receiver:
    """An endpoint that takes no delivery from the release."""

    def __init__(self, endpoint, answer):
        self.endpoint, self.url, self._answer = endpoint, endpoint.url, answer

    def come_up(self):
        self.refused, self.endpoint.received = self.endpoint.received, []
        self.endpoint.responders = [self._answer]


@dataclass
class Stored:
    """The last turn of a Session."""

    turn: Turn
    ending: tuple = COMPLETED
    recalled: Sequence[str] = ()  # what the Session's next turn must send to the model, in this order
    forgotten: Sequence[str] = ()  # and what it must not
    carry_on: Callable = lambda: None  # what a live turn needs from its user
    script: Script | None = None
    receiver: Receiver | None = None
    sent_by_release: list = field(init=False)  # the script's requests

    @cached_property
    def finished(self):
        self.carry_on()
        return self.turn.finish()


class Things(dict):
    """The functions that store things, by name. Each takes a User, and any variant, and returns a Stored."""

    def add(self, store):
        self[store.__name__] = store
        return store

    def add_for(self, *variants):
        def add(store):
            for variant in variants:
                self[f"{store.__name__}-{variant}"] = lambda user, variant=variant: store(user, variant)
            return store

        return add

    def store(self, user):
        return {name: store(user) for name, store in self.items()}


class User(Api):
    def __init__(self, installation, app, endpoint=None, mcp_url=None):
        self._installation, self._endpoint, self.mcp_url, self.app = installation, endpoint, mcp_url, app
        super().__init__(installation.url(), self.cli("keys", "create"), app)
        self.admissions = []  # each as its body, its headers and its Turn
        self.bookmarks = []  # paths with a cursor that was issued before the last of what they read

    def cli(self, *arguments, **options):
        return self._installation.cli(*arguments, "--app", self.app, **options)

    def admit_body(self, body, headers=None):
        turn = super().admit_body(body, headers)
        self.admissions.append((body, headers, turn))
        return turn

    def receiver(self, refusal, answer=None):
        return Receiver(self._endpoint(refusal), answer or reply())
