"""The installation under test: two API processes, two workers and beat, set to recover in seconds."""

import sys
from contextlib import contextmanager

from tests.support.stack import COMMAND, Stack, provider_settings, scripted_provider

APIS, WORKERS = ("serve1", "serve2"), ("worker1", "worker2")
SERVICES = (*APIS, *WORKERS, "beat")
LEASE_SECONDS = 3
SETTINGS = {
    "TURNKEEP_LEASE_SECONDS": str(LEASE_SECONDS),
    "TURNKEEP_PROVIDER_IDLE_SECONDS": "2",
    "TURNKEEP_PROVIDER_BACKOFF_SECONDS": "0.1",
    "TURNKEEP_EGRESS_ALLOW": "127.0.0.1/32",
}


class Installation:
    def __init__(self, stack, provider_url, sabotage):
        self.stack, self.provider_url, self.exited = stack, provider_url, set()
        self.key = stack.cli("keys", "create", "--app", "chaos")
        stack.cli("signing-keys", "create", "--app", "chaos")
        wrapper = [sys.executable, "-m", "tests.chaos.sabotage", ",".join(sabotage), stack.directory]
        self._worker_command = wrapper if sabotage else COMMAND

    @classmethod
    @contextmanager
    def running(cls, authority, sabotage):
        with (
            scripted_provider() as provider_url,
            authority.cert_pem.tempfile() as ca_file,
            Stack.running(
                settings=SETTINGS | provider_settings(provider_url) | {"TURNKEEP_EGRESS_CA_FILE": ca_file}
            ) as stack,
        ):
            installation = cls(stack, provider_url, sabotage)
            for name in reversed(SERVICES):  # the API last, since only it is waited for
                installation.start(name)
            yield installation

    def start(self, name):
        """Each service has its name for a provider key, so the provider's log shows which worker called."""
        self.stack.start(name, command=self._worker_command if name in WORKERS else COMMAND, ANTHROPIC_API_KEY=name)

    def kill(self, name):
        self.note_exits(name)
        self.stack.kill(name)

    def note_exits(self, *names):
        """A restart must not hide that a service had already stopped by itself."""
        self.exited |= {name for name in names if self.stack.processes[name].poll() is not None}

    def owes_deliveries(self):
        outboxes = ("deliveries", "delegations")
        return any(self.stack.sql(f"SELECT 1 FROM {table} WHERE due_at IS NOT NULL LIMIT 1") for table in outboxes)
