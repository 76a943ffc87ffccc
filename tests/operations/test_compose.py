"""The Compose file's own commands and health checks, run natively. The image itself is not built."""

import subprocess
import sys

import pytest
import yaml

from app.cli import local_servers
from app.http import server
from models.settings import Settings
from tests.support.api import Api
from tests.support.environment import clean_environment
from tests.support.stack import COMMAND, ROOT, Stack, eventually

SERVICES = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]


def test_only_the_api_is_published_and_each_grace_period_fits_its_drain():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
    grace = {name: int(SERVICES[name]["stop_grace_period"][:-1]) for name in ("api", "worker")}
    assert grace["api"] > server.OPTIONS["graceful_timeout"]
    assert grace["worker"] > Settings.model_fields["drain_seconds"].default


@pytest.mark.infrastructure
def test_the_commands_make_a_healthy_installation(base_settings):
    native = {"0.0.0.0": "127.0.0.1", "8000": str(local_servers.free_port()), "5555": str(local_servers.free_port())}

    def natively(words):
        for theirs, ours in native.items():
            words = [word.replace(theirs, ours) for word in words]
        return words

    with Stack.running(settings=base_settings | {"TURNKEEP_FLOWER_PASSWORD": "password"}) as stack:
        environment = clean_environment() | stack.settings
        stack.cli(*SERVICES["migrate"]["command"])
        for name in ("api", "worker", "beat", "flower"):
            stack.processes[name] = local_servers.spawn(
                [*COMMAND, *natively(SERVICES[name]["command"])], env=environment
            )
            _, program, *arguments = natively(SERVICES[name]["healthcheck"]["test"])
            check = [*(COMMAND if program == "turnkeep" else [sys.executable]), *arguments]
            eventually(
                lambda check=check: subprocess.run(check, env=environment, capture_output=True).returncode == 0, 40
            )
        api = Api(f"http://127.0.0.1:{native['8000']}", stack.cli("keys", "create", "--app", "app"))
        assert api.run().output_text == "ok"
        assert "1 completed" in stack.cli("status")
