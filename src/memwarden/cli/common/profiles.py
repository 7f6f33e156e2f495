"""The flag that names a profile in place of the settings."""

from pathlib import Path
from typing import Annotated

import typer

from memwarden.cli.common import fail
from memwarden.gateway.deployment import load_usable_profile
from memwarden.profiles.load import locate
from memwarden.profiles.route import Profile

ProfileName = Annotated[
    str | None, typer.Option(help="A shipped name or a file, instead of those in the settings.")
]


def named_profile(name: str) -> Profile:
    try:
        file = locate(name, Path())
    except ValueError as error:
        fail(f"--profile: {error}")
    return load_usable_profile(file)
