"""An installation's way from a release to the working tree, in the order that the docs give."""

from contextlib import contextmanager
from unittest.mock import patch

from tests.support.api import LOOKUP, Script
from tests.support.stack import COMMAND, provider_settings
from tests.upgrade import ended, live, reads
from tests.upgrade.keys import Keys
from tests.upgrade.releases import PYTHON_SETTINGS
from tests.upgrade.user import Stored, User

SETTINGS = {"TURNKEEP_LEASE_SECONDS": "6", "TURNKEEP_WORKER_TURNS": str(live.WORKER_TURNS)}


class Upgrade:
    """Takes every step, and keeps what the tests need from each."""

    def __init__(self, release, tree, installation, endpoint, mcp_url):
        self.release, self.tree, self.installation = release, tree, installation
        with self._release_running():
            self._store(endpoint, mcp_url)
            self._migrate()
            self._use_the_release_on_the_new_schema()
            self._stop_the_release()
        self._start_the_working_tree()

    @contextmanager
    def _release_running(self):
        with self.tree.scripted_provider() as url, patch.object(Script, "provider_url", url):
            self.installation.switch_to(self.tree.command, **PYTHON_SETTINGS, **provider_settings(url))
            self.installation.cli("migrate")
            assert self.installation.schema == self.release.schema
            self.installation.start("serve", "worker", "beat")
            yield

    def _store(self, endpoint, mcp_url):
        self.user = User(self.installation, "before", endpoint, mcp_url)
        self.latecomer = User(self.installation, "meanwhile")  # whose turns leave the other App's reads as they are
        self.keys = Keys(self.installation, self.user)
        self.stored = ended.ENDED.store(self.user) | live.LIVE.store(self.user)
        self.parked = {"before": self._park("claimed")}
        self.recorded = reads.record(self.user, self.keys)

    def _park(self, agent_key):
        script = Script({"tools": [{"name": "lookup", "input": {"id": "NUL \x00"}}] * 2})
        turn = self.latecomer.admit(script, spec={"tools": [LOOKUP]}, agent_key=agent_key)
        turn.wait_for("waiting")
        return turn

    def _migrate(self):
        self.installation.switch_to(COMMAND)
        self.installation.cli("migrate")

    def _use_the_release_on_the_new_schema(self):
        self.read_by_release = reads.repeat(self.user.url, self.recorded)
        self.stored["summary_after_migrating"] = ended.summary(self.latecomer)
        self.parked["before"].answer(self.parked["before"].pending_calls()[0])
        self.parked["after"] = self._park("followed")

    def _stop_the_release(self):
        self.installation.kill("worker", "beat")
        # No worker has taken this one's wake-up, so it waits in Redis as the release wrote it.
        self.stored["queued_with_no_worker"] = Stored(self.latecomer.admit(), recalled=["hello", "ok"])
        self.installation.stop("serve")
        for stored in self.stored.values():
            stored.sent_by_release = stored.script.requests if stored.script else []

    def _start_the_working_tree(self):
        self.installation.start("serve")
        self.read_by_working_tree = reads.repeat(self.user.url, self.recorded)  # before a worker moves a turn on
        for stored in self.stored.values():
            if stored.receiver:
                stored.receiver.come_up()
        # The pause before a retry has been doubling all along.
        self.installation.sql("UPDATE deliveries SET ready_at = now(), due_at = now() WHERE due_at IS NOT NULL")
        self.installation.start("worker", "beat")
