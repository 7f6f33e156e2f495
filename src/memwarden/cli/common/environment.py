"""What commands read from the environment. A token is never a flag, which `ps` would show."""

import os
from pathlib import Path

from memwarden.cli.common.failing import fail
from memwarden.config.values import Secret

ROOT_TOKEN_VARIABLE = "MEMWARDEN_ROOT_TOKEN"  # noqa: S105
TOKEN_VARIABLE = "MEMWARDEN_TOKEN"  # noqa: S105
URL_VARIABLE = "MEMWARDEN_URL"


def secret_from_environment(name: str) -> Secret | None:
    try:
        return Secret.read({"env": name}, Path()) if name in os.environ else None
    except ValueError as error:
        fail(str(error))


def own_token() -> Secret:
    return secret_from_environment(TOKEN_VARIABLE) or fail(f"put your token in {TOKEN_VARIABLE}")
