"""The command and its flags, and the order of its steps."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from memwarden.cli.common import DEFAULT_CONFIG, Config, fail, option
from memwarden.cli.common.warnings import print_warnings
from memwarden.cli.init import answers as ask
from memwarden.cli.init.answers import ANONYMOUS, TOKENS, Answers, Keys
from memwarden.cli.init.files import (
    AdminKeyFile,
    check_before_writing,
    refuse_existing,
    secrets_folder,
    write,
)
from memwarden.cli.init.keys import obtain_keys
from memwarden.config.load import DEFAULT_STATE
from memwarden.directory.tencentdb.setup import SetupError
from memwarden.gateway.deployment import load_deployment


def _option(help_text: str, default: str = "", **more: Any) -> Any:
    return option(f"{help_text} Default: {default}" if default else help_text, **more)


def init(
    config: Config = DEFAULT_CONFIG,
    kernel_url: Annotated[str | None, _option("TencentDB's kernel.", ask.DEFAULT_KERNEL)] = None,
    tenant: Annotated[str | None, _option("The first tenant.", ask.DEFAULT_TENANT)] = None,
    service_id: Annotated[str | None, _option("Its id in the kernel.", "the tenant")] = None,
    listen: Annotated[str | None, _option("HOST:PORT.", ask.DEFAULT_LISTEN)] = None,
    state_url: Annotated[
        str | None, _option("SQLite or PostgreSQL.", DEFAULT_STATE, envvar="MEMWARDEN_STATE_URL")
    ] = None,
    sign_in: Annotated[str | None, _option(f"One of {', '.join(ask.SIGN_INS)}.", TOKENS)] = None,
    issuer: Annotated[str | None, _option("The issuer of an SSO's tokens.")] = None,
    audience: Annotated[str | None, _option("The audience of an SSO's tokens.")] = None,
    signer: Annotated[str | None, _option("For aws-alb: the load balancer's ARN.")] = None,
) -> None:
    """Write new settings and their secrets, and create the kernel's lookup user.

    On a terminal it asks for what no flag gives, and hides the secrets that you type.

    They can also come from KERNEL_API_KEY, KERNEL_ADMIN_KEY and KERNEL_LOOKUP_KEY.
    """
    refuse_existing(config)
    sso = {"issuer": issuer, "audience": audience, "signer": signer}
    answers = ask.gather(kernel_url, tenant, service_id, listen, state_url, sign_in, sso)
    check_before_writing(config, answers)

    key_file = AdminKeyFile(config)
    try:
        keys = obtain_keys(answers, key_file)
        write(config, answers, keys)
    except SetupError as error:
        fail(f"{error}{key_file.advice}")
    except OSError as error:
        fail(f"{error.filename or config} cannot be written: {error.strerror}{key_file.advice}")
    except (KeyboardInterrupt, typer.Abort):
        fail(f"interrupted{key_file.advice}")
    key_file.discard()

    print_warnings(load_deployment(config))
    typer.echo("\n".join(_next_steps(config, answers, keys)))


def _next_steps(config: Path, answers: Answers, keys: Keys) -> Iterator[str]:
    folder = secrets_folder(config)
    yield f"Wrote {config}, and its secrets in {folder}."
    if keys.was_empty:
        yield f"The kernel's new admin key is only in {folder / 'admin_key'}; keep a copy."
    if answers.has_front_end:
        yield f"Have the front end send the token in {folder / 'proxy_token'} as its bearer."
    flag = "" if config == DEFAULT_CONFIG else f" --config {shlex.quote(str(config))}"
    yield "\nNext:"
    yield f"  memwarden check{flag}"
    if answers.sign_in != ANONYMOUS:
        yield f"  memwarden user add NAME{flag}"
    yield f"  memwarden serve{flag}"
