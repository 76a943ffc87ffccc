import re
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.cli.local_servers import free_port
from models.settings import SettingError, settings
from tests.support.api import Api, unique


def read_settings(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return settings.__wrapped__()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", ""),
        ("DATABASE_URL", "mysql://user:hunter2@localhost/db"),
        ("DATABASE_URL", "postgres://user:hunter2%zz@localhost/db"),
        ("REDIS_URL", "redis://:hunter2@localhost:port"),
        ("REDIS_URL", "redis://:hunter2@localhost?family=6"),
        ("REDIS_URL", "redis://:hunter2@localhost?socket_timeout=soon"),
        ("DATABASE_URL", "postgres://user:hunter2@localhost/db?connect_timeout=soon"),
        ("TURNKEEP_SECRET_KEY", "hunter2"),
        ("TURNKEEP_LEASE_SECONDS", "soon"),
        ("TURNKEEP_LEASE_SECONDS", "inf"),
        ("TURNKEEP_EGRESS_ALLOW", "10.0.0.0/8,intranet"),
        ("TURNKEEP_EGRESS_CA_FILE", "no-such-file"),
        ("OPENAI_BASE_URL", "api.example"),
        ("OPENAI_API_KEY", "hunter2 é"),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not(monkeypatch, name, value):
    with pytest.raises(SettingError, match=f"^{name}: ") as caught:
        read_settings(monkeypatch, **{name: value})
    assert "hunter2" not in str(caught.value)


def test_settings_from_a_windows_env_file_are_the_same(monkeypatch):
    key = secrets.token_urlsafe(32)
    clean = read_settings(monkeypatch, TURNKEEP_SECRET_KEY=key, TURNKEEP_LOG_LEVEL="debug")
    saved = {
        "TURNKEEP_SECRET_KEY": f"{key}=,\r",
        "TURNKEEP_LOG_LEVEL": "DEBUG\r",
        "TURNKEEP_ECHO": "True\r",
        "TURNKEEP_MODELS_FILE": "\r",
    }
    assert read_settings(monkeypatch, **saved) == clean


def test_a_command_that_cannot_start_says_why_in_one_line(stack):
    for command, variables, cause in (
        ("worker", {"REDIS_URL": ""}, "REDIS_URL: is not set"),
        ("migrate", {"DATABASE_URL": f"postgres://u:hunter2@127.0.0.1:{free_port()}/db"}, "cannot reach Postgres"),
    ):
        done = stack.cli(command, check=False, own_process=True, **variables)
        assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1
        assert "hunter2" not in done.stderr


def test_an_empty_database_asks_for_migrate_which_can_run_twice_at_once(stack):
    stack.sql("CREATE DATABASE empty")
    empty = {"DATABASE_URL": stack.postgres.url.replace("/postgres", "/empty").replace("postgresql:", "postgres:")}
    assert "run `turnkeep migrate`" in stack.cli("serve", check=False, own_process=True, **empty).stderr
    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(lambda _: stack.cli("migrate", own_process=True, **empty), range(2)))) == 1
    unwell = stack.cli("status", check=False, **empty, REDIS_URL=stack.redis.url[:-1] + "9")
    assert unwell.returncode == 1 and re.findall(r"FAIL +(\w+)", unwell.stdout) == ["workers", "beat"]


def test_a_key_is_printed_alone_stored_hashed_listed_and_revoked(stack):
    key = stack.cli("keys", "create", "--app", app := unique(), "--profile", "viewer", "--tenant", "acme")
    key_id = Api(stack.url(), key).get("/v1/identity")["authentication"]["credential_id"]
    stack.cli("keys", "revoke", key_id)
    _, row = stack.cli("keys", "list", "--app", app).splitlines()
    assert row.split()[:4] == [key_id, app, "Viewer", "acme"] and row.split()[-1] != "-"
    assert key not in stack.dump()
