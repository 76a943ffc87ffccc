"""The installation under test: two API processes, two workers and beat, set to recover in seconds."""

import sys
from contextlib import ExitStack, contextmanager

from tests.support.relay import relay
from tests.support.stack import COMMAND, Stack, provider_settings, scripted_provider

APIS, WORKERS = ("serve1", "serve2"), ("worker1", "worker2")
SERVICES = (*APIS, *WORKERS, "beat")
REMOTE = ("worker2", "serve2")  # these reach Postgres and Redis over links that can be cut
LEASE_SECONDS = 3
SETTINGS = {
    "TURNKEEP_LEASE_SECONDS": str(LEASE_SECONDS),
    "TURNKEEP_PROVIDER_IDLE_SECONDS": "2",
    "TURNKEEP_PROVIDER_BACKOFF_SECONDS": "0.1",
    "TURNKEEP_EGRESS_ALLOW": "127.0.0.1/32, ::1/128",
}


@contextmanager
def settings(authority, provider_url):
    with authority.cert_pem.tempfile() as ca_file:
        yield SETTINGS | provider_settings(provider_url) | {"TURNKEEP_EGRESS_CA_FILE": ca_file}


class Installation:
    has_new_features = True

    def __init__(self, stack, provider_url, links, sabotage):
        self.stack, self.provider_url, self.links, self.exited = stack, provider_url, links, set()
        wrapper = [sys.executable, "-m", "tests.chaos.sabotage", ",".join(sabotage), stack.directory]
        self._worker_command = wrapper if sabotage else COMMAND

    @classmethod
    @contextmanager
    def running(cls, authority, sabotage):
        with ExitStack() as held:
            provider_url = held.enter_context(scripted_provider())
            stack = held.enter_context(Stack.running(settings=held.enter_context(settings(authority, provider_url))))
            links = {
                name: {url: held.enter_context(relay(stack.settings[url])) for url in ("DATABASE_URL", "REDIS_URL")}
                for name in REMOTE
            }
            installation = cls(stack, provider_url, links, sabotage)
            installation.open()
            yield installation

    def open(self):
        self.key = self.stack.cli("keys", "create", "--app", "chaos", *["--profile", "admin"] * self.has_new_features)
        self.stack.cli("signing-keys", "create", "--app", "chaos")
        for name in reversed(SERVICES):  # the API last, since only it is waited for
            self.start(name)

    def start(self, name):
        """Each service has its name for a provider key, so the provider's log shows which worker called."""
        urls = {url: link.url for url, link in self.links.get(name, {}).items()}
        command = self._worker_command if name in WORKERS else COMMAND
        self.stack.start(name, command=command, ANTHROPIC_API_KEY=name, **urls)

    def kill(self, name):
        self.note_exits(name)
        self.stack.kill(name)

    def note_exits(self, *names):
        """A restart must not hide that a service had already stopped by itself."""
        self.exited |= {name for name in names if self.stack.processes[name].poll() is not None}

    def owes_deliveries(self):
        outboxes = ("deliveries", "delegations")
        return any(self.stack.sql(f"SELECT 1 FROM {table} WHERE due_at IS NOT NULL LIMIT 1") for table in outboxes)
