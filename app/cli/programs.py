"""Finds Postgres and Redis on this machine, or installs them from conda-forge."""

import asyncio
import glob
import os
import pwd
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

# For each program: its conda-forge package, and the oldest major version that will do.
PROGRAMS = {"postgres": ("postgresql", 15), "redis-server": ("redis-server", 7)}


def default_home() -> Path:
    """Postgres refuses to run as root, and another user cannot reach root's home."""
    if os.geteuid() == 0:
        return Path("/var/lib/turnkeep")
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "turnkeep"


def server_user() -> dict[str, Any]:
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _major_version(program: Path) -> int:
    with suppress(OSError, TypeError):
        printed = subprocess.run(
            [program, "--version"], capture_output=True, text=True, cwd="/", **server_user()
        ).stdout
        return int(re.search(r"(\d+)\.\d+", printed)[1])  # type: ignore[index]
    return 0


def find_program(name: str, major: int | None = None) -> Path:
    """The machine's own if it is new enough (or of just this major version), else conda-forge's, installed once."""
    package, oldest = PROGRAMS[name]
    prefix = default_home() / "programs" / f"{package}-{major or 'latest'}"
    installed = glob.glob(f"{default_home()}/programs/{package}-*/bin/{name}")
    for found in filter(None, [*glob.glob(f"/usr/lib/postgresql/*/bin/{name}"), shutil.which(name), *installed]):
        program = Path(found).resolve() if name == "postgres" else Path(found)
        is_whole = name != "postgres" or program.with_name("initdb").exists()
        if is_whole and (version := _major_version(program)) >= oldest and major in (None, version):
            return program
    from rattler import VirtualPackage, install, solve

    async def download() -> None:
        wanted = f"{package} {major}.*" if major else f"{package} >={oldest}"
        packages = await solve(["conda-forge"], [wanted], virtual_packages=VirtualPackage.detect())
        await install(packages, prefix, show_progress=False)

    prefix.mkdir(parents=True, exist_ok=True)
    click.echo(f"Installing {package} from conda-forge into {prefix} ...", err=True)
    try:
        asyncio.run(download())
    except Exception as error:
        raise click.ClickException(f"Cannot download {package} ({error}). Install {oldest} or later.") from None
    return prefix / "bin" / name
