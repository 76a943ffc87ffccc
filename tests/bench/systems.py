"""Starts turnkeep or a peer on its own Postgres and Redis, both with default settings."""

import importlib
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import requests

from app.cli import local_servers
from app.cli.local_servers import Postgres, Redis, free_port
from tests.bench import adapter
from tests.support.relay import relay
from tests.support.stack import COMMAND, Stack, provider_settings, scratch_directory

PEERS = Path(__file__).parent / "peers"
PEER_PYTHON, PEER_PROCESSES = "3.12", 2
PEER_SETTINGS = {
    "dbos": ("app", {}),
    "aegra": (
        "aegra_api.main",
        {
            "HOST": "127.0.0.1",
            "ENV_MODE": "PRODUCTION",
            "LOG_LEVEL": "ERROR",
            "OTEL_TARGETS": "",
            "LANGSMITH_TRACING": "false",
            "CRON_ENABLED": "false",
            "REDIS_BROKER_ENABLED": "true",
            "REDIS_MAX_CONNECTIONS": "2000",
            "N_JOBS_PER_WORKER": "300",
            "SQLALCHEMY_POOL_SIZE": "30",
            "SQLALCHEMY_MAX_OVERFLOW": "0",
        },
    ),
}


@dataclass
class System:
    turn: Callable
    url: str
    pids: dict
    key: str = "none"
    stack: Stack | None = None


@contextmanager
def _server_urls(postgres, redis, round_trip):
    with ExitStack() as held:
        urls = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
        yield {
            name: held.enter_context(relay(url, round_trip / 2)).url if round_trip else url
            for name, url in urls.items()
        }


@contextmanager
def _on_our_stack(services, command, provider_url, postgres_options=(), round_trip=0, **settings):
    with (
        Stack.running(settings=settings | provider_settings(provider_url), postgres_options=postgres_options) as stack,
        _server_urls(stack.postgres, stack.redis, round_trip) as urls,
    ):
        stack.start(*services, command=command, **urls)
        processes = stack.processes | {"postgres": stack.postgres.process, "redis": stack.redis.process}
        pids = {name: process.pid for name, process in processes.items()}
        yield System(adapter.turn, stack.url(), pids, stack.cli("keys", "create", "--app", "bench"), stack)


turnkeep = partial(_on_our_stack, ("serve", "worker", "beat"), COMMAND)
floor = partial(
    _on_our_stack, ("serve", "worker"), [sys.executable, "-m", "gevent.monkey", "--module", "tests.bench.floor"]
)


def _install(name):
    environment = Path(tempfile.gettempdir()) / f"turnkeep-peer-{name}"
    subprocess.run(
        ["uv", "venv", "-q", "--allow-existing", "--no-project", "--python", PEER_PYTHON, environment], check=True
    )
    wanted = ["--python", environment, "-r", PEERS / name / "requirements.txt"]
    subprocess.run(["uv", "pip", "install", "-q", "--compile-bytecode", *wanted], check=True)
    return environment


@contextmanager
def peer(name, provider_url, round_trip=0, **more_settings):
    environment, (module, own_settings) = _install(name), PEER_SETTINGS[name]
    with scratch_directory() as directory, ExitStack() as running:
        postgres, redis = Postgres(directory), Redis(directory)
        postgres.start("max_connections=200")
        running.callback(postgres.stop)
        redis.start()
        running.callback(redis.stop)
        # Nothing is inherited, so no ambient key or tracing endpoint reaches the peer.
        settings = own_settings | more_settings | {"HOME": str(directory)}
        settings |= running.enter_context(_server_urls(postgres, redis, round_trip))
        settings |= {"ANTHROPIC_BASE_URL": provider_url, "ANTHROPIC_API_KEY": "none", "OTEL_SDK_DISABLED": "true"}
        pids, urls = {"postgres": postgres.process.pid, "redis": redis.process.pid}, []
        for index in range(PEER_PROCESSES):
            port = str(free_port())
            options = "--loop uvloop --http httptools --no-access-log --log-level warning --timeout-keep-alive 75"
            server = local_servers.spawn(
                [environment / "bin/uvicorn", f"{module}:app", "--port", port, *options.split()],
                cwd=PEERS / name,
                env=settings | {"EXECUTOR": f"server-{index}", "PORT": port},
                stdout=subprocess.DEVNULL,
            )
            running.callback(local_servers.stop, server, patience=2)
            urls.append(f"http://127.0.0.1:{port}")
            local_servers.wait_until_up(server, lambda: requests.get(f"{urls[-1]}/health"), lambda: "no peer")
            pids[f"server{index}"] = server.pid
        yield System(importlib.import_module(f"tests.bench.peers.{name}.adapter").turn, ",".join(urls), pids)


def start(name, provider_url, **options):
    """`round_trip` is the seconds to Postgres or Redis and back. The other options are settings."""
    return {"turnkeep": turnkeep, "floor": floor}.get(name, partial(peer, name))(provider_url, **options)
