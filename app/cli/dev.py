"""`turnkeep dev`: a whole installation on this machine."""

import fcntl
import json
import os
import signal
import socket
import sys
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from app.cli import local_servers, programs
from app.cli.database import opened_database
from app.cli.local_servers import Postgres, Redis, kept_secret
from app.cli.services import port_option
from models import catalog
from models.access import api_keys, credentials, signing_keys
from models.access.apps import app_id
from models.storage import migrating
from models.storage.database import Database

APP = "dev"


@click.command()
@port_option(8000)
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Where the data and keys are kept.  [default: ~/.local/share/turnkeep/dev; as root, /var/lib/turnkeep/dev]",
)
def dev(port: int, data_dir: Path | None) -> None:
    """Run Postgres, Redis, the API, a worker and beat, for trying turnkeep out."""
    directory = data_dir or programs.default_home() / "dev"
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, _stop_once)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        _claim(running, directory, port)
        postgres, redis = Postgres(directory), Redis(directory)
        for server in (postgres, redis):
            server.start()
            running.callback(server.stop)
        own = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url, "TURNKEEP_ECHO": "true"}
        os.environ.update(own, TURNKEEP_SECRET_KEY=kept_secret(directory / "secret-key"))
        os.environ.setdefault("TURNKEEP_DRAIN_SECONDS", "2")
        os.environ.setdefault("TURNKEEP_LOG_LEVEL", "warning")
        catalog.cataloged()
        migrating.migrate(postgres.url)
        with opened_database() as db:
            owner = app_id(db, APP, create=True)
            key = _api_key(db, owner, "runtime", directory / "api-key")
            admin_key = _api_key(db, owner, "admin", directory / "admin-key")
            signing_secret = kept_secret(directory / "signing-key", lambda: signing_keys.rotate(db, owner).plain_secret)
        services = {}
        for command in (["worker"], ["beat"], ["serve", "--port", str(port)]):
            services[command[0]] = local_servers.spawn([sys.executable, "-P", "-m", "app.cli", *command])
            running.callback(local_servers.stop, services[command[0]])
        for service in services.values():  # so that they wind down together
            running.callback(service.terminate)
        url = f"http://127.0.0.1:{port}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        local_servers.wait_until_up(
            services["serve"], lambda: direct.open(f"{url}/readyz"), lambda: "The API did not start."
        )
        click.echo(_welcome(url, key, admin_key, signing_secret, directory))
        watched = services | {"postgres": postgres.process, "redis": redis.process}
        while not (ended := [name for name, process in watched.items() if process.poll() is not None]):
            time.sleep(0.2)
        raise click.ClickException(f"{ended[0]} stopped.")


def _stop_once(*_: object) -> None:
    """A second signal must not cut the stopping of the children short."""
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.SIG_IGN)
    raise KeyboardInterrupt


def _claim(running: ExitStack, directory: Path, port: int) -> None:
    try:
        fcntl.flock(running.enter_context((directory / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise click.ClickException(f"Another `turnkeep dev` is using {directory}.") from None
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen on port {port} ({error.strerror}). Choose another with --port."
        ) from None


def _api_key(db: Database, owner: str, profile: str, path: Path) -> str:
    if path.exists() and not api_keys.Authenticator(db).scope_of(api_keys.key_digest(kept_secret(path))):
        path.unlink()
    return kept_secret(path, lambda: api_keys.create(db, owner, profile).key)


def _welcome(url: str, key: str, admin_key: str, signing_secret: str, directory: Path) -> str:
    ready = credentials.platform_providers()
    usable = (name for name, model in catalog.cataloged().items() if model.recommended and name[0] in ready)
    provider, model_id = next(usable)
    spec = json.dumps({"model": {"provider": provider, "id": model_id}})
    exports = "".join(
        f"export {name}='{os.environ[name]}'\n" for name in ("DATABASE_URL", "REDIS_URL", "TURNKEEP_SECRET_KEY")
    )
    (directory / "env").unlink(missing_ok=True)
    kept_secret(directory / "env", lambda: exports)
    return f"""
turnkeep is running. Ctrl-C stops it.

  API          {url}
  Console      {url}/console#key={key}
  API docs     {url}/docs
  App          {APP}
  API key      {key}
  Admin key    {admin_key}
  Signing key  {signing_secret}
  Settings     {directory / "env"} (source it to run other turnkeep commands)

Stream a turn:

curl -sSN {url}/v1/invocations \\
  -H 'Authorization: Bearer {key}' \\
  -H 'Content-Type: application/json' -H 'Accept: text/event-stream' \\
  -d '{{"agent_key": "demo", "idempotency_key": "'"$RANDOM-$(date +%s)"'", "input": "Say hello.",
       "spec": {spec}}}'
"""


COMMANDS = [dev]
