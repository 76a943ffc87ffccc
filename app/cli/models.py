"""`turnkeep models check`: does this model work here, and for what?"""

import click

from models import catalog
from models.access import credentials
from models.settings import variable
from tasks.providers.account import Account

models = click.Group("models", help="Check a model against its real endpoint.")


@models.command()
@click.argument("model", metavar="PROVIDER/ID")
def check(model: str) -> None:
    """Try text, tools, structured output and each listed control. Exits with 1 if one fails.

    It makes up to twenty short, paid calls with the platform key, and needs no database.
    """
    from tasks.providers.checks import Checker
    from tasks.providers.clients import Clients

    provider, _, model_id = model.strip().partition("/")
    provider = provider.lower()
    if provider not in catalog.installed() or not model_id:
        advice = f" Set {variable('local_base_url')} to install `local`." if provider == "local" and model_id else ""
        raise click.UsageError(f"Give PROVIDER/ID, with one of {', '.join(catalog.installed())}.{advice}")
    if not (key := credentials.platform_key(provider)):
        raise click.ClickException(f"{catalog.installed()[provider].api_key_env}: is not set")
    if (provider, model_id) not in catalog.cataloged():
        click.echo(f"{provider}/{model_id} is not in the catalog, so it has no controls to check.")
    failures = 0
    for finding in Checker(Clients(), Account(provider, key, is_operators=True), model_id).findings():
        click.echo(f"{finding.verdict:4}  {finding.subject:20}  {finding.detail}")
        failures += finding.verdict != "ok"
    click.echo(f"{failures} failed." if failures else "Everything works.")
    if failures:
        raise SystemExit(1)


COMMANDS = [models]
