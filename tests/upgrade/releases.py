"""The releases, each taken from git history and installed with its own lock."""

import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple

import pytest

from app.cli import local_servers
from app.cli.local_servers import free_port
from tests.support.environment import clean_environment
from tests.support.stack import ROOT, wait_for_port


class Release(NamedTuple):
    version: str
    commit: str
    schema: str


RELEASES = [
    Release("0.1.0", "491fc3039b9d24bdc952853bfb9ffe11a4c46ac5", schema="0001"),
]

PYTHON_SETTINGS = {
    "PYTHONPATH": "",  # a developer's shell may put the working tree there
    "PYTHONDONTWRITEBYTECODE": "",  # only what is imported gets compiled, and once
}


class ReleasedTree:
    """Its services get no development packages, as in production. Its test tools have an environment of their own."""

    def __init__(self, release, directory):
        self.path, self._services, self._tools = directory / "tree", directory / "services", directory / "tools"
        self.command = [self._services / "bin/turnkeep"]
        self._extract(release)
        self._install(self._services, "--no-dev", "--all-packages")
        self._install(self._tools)
        self._require_its_own_code()

    def _extract(self, release):
        archive = subprocess.run(["git", "archive", release.commit], cwd=ROOT, capture_output=True)
        if archive.returncode:
            advice = "If this clone is shallow, run `git fetch --unshallow`."
            missing = f"Release {release.version} (commit {release.commit}) is not in the git history."
            pytest.fail(f"{missing} {advice}\n{archive.stderr.decode()}", pytrace=False)
        self.path.mkdir()
        subprocess.run(["tar", "-x", "-C", self.path], input=archive.stdout, check=True)

    def _install(self, target, *options):
        command = ["uv", "sync", "-q", "--frozen", "--no-compile-bytecode", "--python", sys.executable, *options]
        subprocess.run(command, cwd=self.path, env=_environment(UV_PROJECT_ENVIRONMENT=str(target)), check=True)

    def _require_its_own_code(self):
        """Asked as the services start: from the working tree, which -P and a console script leave off the path."""
        packages = ["app", "tasks", "models", "migrations", "celeryconfig", "turnkeep_client"]
        probe = f"import importlib.util as u; print(*(u.find_spec(name).origin for name in {packages}), sep='\\n')"
        origins = subprocess.check_output([self._services / "bin/python", "-P", "-c", probe], env=_environment())
        assert all(origin.startswith(str(self.path.resolve())) for origin in origins.decode().splitlines()), origins

    @contextmanager
    def scripted_provider(self):
        """Its own, since a later one may refuse what its adapters send."""
        port = free_port()
        command = [self._tools / "bin/python", "-m", "tests.provider", str(port)]
        process = local_servers.spawn(command, cwd=self.path, env=_environment())
        try:
            wait_for_port(process, port)
            yield f"http://127.0.0.1:{port}"
        finally:
            local_servers.stop(process)

    def pytest(self, *arguments, **variables):
        command = [self._tools / "bin/python", "-m", "pytest", "-q", *arguments]
        return subprocess.run(command, cwd=self.path, env=_environment(**variables), capture_output=True, text=True)


def _environment(**variables):
    return clean_environment() | PYTHON_SETTINGS | variables
