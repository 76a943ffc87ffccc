"""Gathers the commands, and turns what they can expect to go wrong into one line."""

from typing import Any

import click

from app.cli import admin, dev, models, services, status
from models.errors import Refusal, Unavailable
from models.settings import SettingError


class Explaining(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (SettingError, Refusal) as error:
            click.echo(error, err=True)
        except Unavailable as error:
            click.echo(f"DATABASE_URL: cannot reach Postgres: {' '.join(str(error).split())}", err=True)
        context.exit(1)


@click.group(
    cls=Explaining,
    commands=[dev.dev, *services.COMMANDS, status.status, models.models, *admin.COMMANDS],
    context_settings={"max_content_width": 100},
)
@click.version_option(package_name="turnkeep")
def turnkeep() -> None:
    """Runs AI agent turns durably: each one ends exactly once, whatever crashes."""
