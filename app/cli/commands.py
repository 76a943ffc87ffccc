"""Gathers the commands, and turns what they can expect to go wrong into one line."""

from collections.abc import Iterator
from typing import Any

import click

from models import imports
from models.errors import Refusal, Unavailable
from models.settings import SettingError

MODULES = ("services", "admin", "status", "models", "dev")  # the quickest to import come first


def _commands() -> Iterator[click.Command]:
    for module in MODULES:
        yield from imports.when_needed(f"app.cli.{module}").COMMANDS


class Commands(click.Group):
    def list_commands(self, _: click.Context) -> list[str]:
        return sorted(str(command.name) for command in _commands())

    def get_command(self, _: click.Context, name: str) -> click.Command | None:
        return next((command for command in _commands() if command.name == name), None)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (SettingError, Refusal) as error:
            click.echo(error, err=True)
        except Unavailable as error:
            click.echo(f"DATABASE_URL: cannot reach Postgres: {' '.join(str(error).split())}", err=True)
        context.exit(1)


@click.group(cls=Commands, context_settings={"max_content_width": 100})
@click.version_option(package_name="turnkeep")
def turnkeep() -> None:
    """Runs AI agent turns durably: each one ends exactly once, whatever crashes."""
