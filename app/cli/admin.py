"""The commands that manage keys and deliveries."""

import codecs
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import click
from msgspec import Struct, structs, to_builtins

from app.cli.database import opened_database
from models.access import api_keys, provider_keys, rekey, signing_keys
from models.access.apps import app_id
from models.codec import Json
from models.domain.routes import Key
from models.domain.sessions import DEFAULT_TENANT
from models.reads import standings
from models.storage import migrations, outbox
from models.storage.database import Database

OWN_KEYS = {
    True: "use_own_keys is on: this tenant's turns use its key.",
    False: "use_own_keys is off: only a request that names tenant_byok uses this key. Turn it on with --use-own-keys.",
}


def _name(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value is not None and not 1 <= len(value := value.strip()) <= 255:
        raise click.BadParameter("must have from 1 to 255 characters")
    return value


def app_option(*, required: bool = True) -> Callable[[Any], Any]:
    return click.option("--app", required=required, callback=_name, metavar="NAME", help="The App's name.")


provider_option = click.option(
    "--provider", required=True, type=str.lower, metavar="NAME", help="As `spec.model.provider` takes it."
)
tenant_option = click.option("--tenant", callback=_name, metavar="KEY", help="For this tenant only.")


class Command(click.Command):
    """Gets a migrated database as its argument `db`. Its --help needs none."""

    def invoke(self, context: click.Context) -> Any:
        with opened_database() as db:
            migrations.require_current(db)
            context.params["db"] = db
            return super().invoke(context)


class Group(click.Group):
    command_class = Command


def _of_app(db: Database, app: str | None) -> Json:
    return {"app_id": app_id(db, app)} if app else {}


def _print_table(records: Sequence[Struct]) -> None:
    rows = to_builtins(records)
    cells = [[str(value or "-") for value in row.values()] for row in rows]
    lines = [[name.upper() for name in rows[0]], *cells] if rows else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


api = Group("keys", help="Create, list and revoke API keys.")
provider = Group("provider-keys", help="Store, list and revoke the provider keys of Apps and tenants.")
signing = Group("signing-keys", help="Create the secret that signs an App's callbacks and notifications.")
deliveries = Group("deliveries", help="Show and resend callbacks and notifications that failed.")


@api.command("create")
@app_option()
@click.option(
    "--profile", default="runtime", show_default=True, type=click.Choice(api_keys.PROFILES, case_sensitive=False)
)
@tenant_option
@click.option("--session", callback=_name, metavar="ID", help="For this Session only.")
@click.option("--name", callback=_name, help="A label, for lists.")
def create_key(db: Database, app: str, profile: str, tenant: str | None, session: str | None, name: str | None) -> None:
    """Print a new key, once. Creates the App if need be."""
    click.echo(api_keys.create(db, app_id(db, app, create=True), profile, tenant, session, name).key)


@api.command("list")
@app_option(required=False)
def list_keys(db: Database, app: str | None) -> None:
    """List keys, without their secrets."""
    oldest_first = reversed(api_keys.listing(db, _of_app(db, app)))
    _print_table([structs.replace(key, profile=key.profile.capitalize()) for key in oldest_first])


@api.command("revoke")
@click.argument("key")
def revoke_key(db: Database, key: str) -> None:
    """Revoke a key, given by its ID or as the key itself."""
    api_keys.revoke(db, key.strip())


@provider.command("set")
@app_option()
@provider_option
@tenant_option
@click.option("--workspace", callback=_name, metavar="ID", help="For an Anthropic key that can act in several.")
@click.option("--use-own-keys/--no-use-own-keys", default=None, help="Whether the tenant's turns use its keys unasked.")
def set_provider_key(
    db: Database, app: str, provider: str, tenant: str | None, workspace: str | None, use_own_keys: bool | None
) -> None:
    """Store the key on standard input, replacing any earlier one."""
    if use_own_keys is not None and not tenant:
        raise click.UsageError("--use-own-keys is for a tenant's key.")
    if workspace and not re.fullmatch("[A-Za-z0-9_-]+", workspace):
        raise click.BadParameter("may hold only letters, digits, `_` and `-`", param_hint="--workspace")
    given = click.prompt("Key", hide_input=True, err=True).encode() if sys.stdin.isatty() else sys.stdin.buffer.read()
    secret = given.removeprefix(codecs.BOM_UTF8).strip().decode("ascii", "replace")
    if not re.fullmatch("[!-~]{1,65536}", secret):
        raise click.ClickException("Standard input must hold the key alone, in ASCII or UTF-8.")
    owner = app_id(db, app)
    click.echo(provider_keys.store(db, owner, provider, tenant or DEFAULT_TENANT, Key(secret, workspace), use_own_keys))
    if tenant:
        click.echo(OWN_KEYS[standings.of(db, owner, tenant).use_own_keys], err=True)


@provider.command("list")
@app_option(required=False)
def list_provider_keys(db: Database, app: str | None) -> None:
    """List stored keys, without their secrets."""
    _print_table(provider_keys.listing(db, _of_app(db, app)))


@provider.command("revoke")
@app_option()
@provider_option
@tenant_option
def revoke_provider_key(db: Database, app: str, provider: str, tenant: str | None) -> None:
    """Erase a stored key. Live turns that are bound to it fail at their next step."""
    provider_keys.revoke(db, app_id(db, app), provider, tenant or DEFAULT_TENANT)


@signing.command("create")
@app_option()
def create_signing_key(db: Database, app: str) -> None:
    """Print a new secret, once. It replaces the App's last one."""
    click.echo(signing_keys.rotate(db, app_id(db, app)).plain_secret)


@deliveries.command("list")
@app_option(required=False)
@click.option("--limit", default=100, show_default=True, type=click.IntRange(1), help="The most to show.")
def list_deliveries(db: Database, app: str | None, limit: int) -> None:
    """List deliveries that failed or are being retried, newest first."""
    _print_table(outbox.listing(db, _of_app(db, app), None, limit))


@deliveries.command("retry")
@click.argument("ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every notification that has failed for good.")
def retry_deliveries(db: Database, ids: tuple[str, ...], everything: bool) -> None:
    """Resend notifications. A callback cannot be resent: its turn has moved on."""
    if bool(ids) == everything:
        raise click.UsageError("Give the notifications' IDs, or --all.")
    queued = {delivery.id for delivery in outbox.retry(db, ids)}
    click.echo(f"Queued {len(queued)} for delivery.")
    if missing := set(ids) - queued:
        raise click.ClickException(f"Not a failed notification: {', '.join(sorted(missing))}")


@click.command("rekey", cls=Command)
def rekey_secrets(db: Database) -> None:
    """Re-encrypt stored secrets under the first key of TURNKEEP_SECRET_KEY."""
    rewritten, unreadable = rekey.rekey(db)
    click.echo(f"Re-encrypted {rewritten} secrets.")
    if unreadable:
        raise click.ClickException(f"No key in TURNKEEP_SECRET_KEY decrypts {unreadable} more. Add the old key.")


COMMANDS = [api, provider, signing, deliveries, rekey_secrets]
