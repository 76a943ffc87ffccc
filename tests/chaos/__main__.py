"""The chaos run: `python -m tests.chaos --seed 1 --seconds 60`, or `--turns 10000 --faults 200`."""

import asyncio
import shutil
import sys
from pathlib import Path

import click
import msgspec

from tests.chaos import checks, report
from tests.chaos.driver import drive
from tests.chaos.installation import Installation
from tests.chaos.pace import CLIENTS, Pace
from tests.chaos.receiver import Receiver
from tests.chaos.sabotage import SABOTAGES


@click.command()
@click.option("--seed", type=int, required=True, help="Decides the turns and the faults, though not their timing.")
@click.option("--seconds", type=click.IntRange(1), help="Begin turns for this long.")
@click.option("--turns", type=click.IntRange(1), help="Begin this many turns.")
@click.option("--faults", type=click.IntRange(0), help="Spread this many faults over the run.")
@click.option("--clients", type=click.IntRange(1), default=CLIENTS, help="Hold this many conversations at once.")
@click.option("--sabotage", type=click.Choice(list(SABOTAGES)), multiple=True, help="Break the workers on purpose.")
@click.option("--expect-violations", is_flag=True, help="Succeed only if the checker notices each sabotage.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Save the logs and records here.")
def chaos(seed, seconds, turns, faults, clients, sabotage, expect_violations, keep):
    """Drives turns through an installation of its own while breaking it, then checks that nothing was lost."""
    if bool(seconds) == bool(turns) or (turns and faults is None):
        raise click.UsageError("Give either --seconds, or --turns and --faults.")
    if expect_violations and not sabotage:
        raise click.UsageError("--expect-violations needs --sabotage.")
    receiver = Receiver(seed)
    # The runner closes last, since a restarted service dies with the thread that started it.
    with asyncio.Runner() as runner, Installation.running(receiver.authority, sabotage) as installation:
        try:
            run = runner.run(drive(installation, receiver, seed, Pace(seconds, turns, faults, clients)))
        finally:
            if keep:
                keep.mkdir(parents=True, exist_ok=True)
                for log in installation.stack.directory.glob("*.log"):
                    shutil.copy(log, keep)
    if keep:
        (keep / "records.json").write_bytes(msgspec.json.encode(run))
    violations = checks.violations(run)
    report.show(run, violations)
    if expect_violations:
        silent = {SABOTAGES[name][1] for name in sabotage} - {violation.check for violation in violations}
        sys.exit(f"A sabotage went unnoticed: {', '.join(silent)} found nothing." if silent else 0)
    sys.exit(1 if violations else 0)


chaos()
