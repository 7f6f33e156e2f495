"""What `init` needs to know: from flags, then from a terminal, and then by default."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import typer

from memwarden.cli.common import fail, secret_from_environment
from memwarden.config.load import DEFAULT_STATE
from memwarden.config.presets import PRESETS
from memwarden.config.values import Address, HttpUrl, Secret, StateUrl

DEFAULT_KERNEL = "http://127.0.0.1:8420"
DEFAULT_LISTEN = "127.0.0.1:8700"
DEFAULT_TENANT = "default"

TOKENS, ANONYMOUS = "tokens", "anonymous"
SIGN_INS = (TOKENS, ANONYMOUS, *PRESETS["proxy"], *PRESETS["jwt"])

API_KEY, ADMIN_KEY, LOOKUP_KEY = "KERNEL_API_KEY", "KERNEL_ADMIN_KEY", "KERNEL_LOOKUP_KEY"


@dataclass(frozen=True, kw_only=True)
class Answers:
    kernel_url: str
    tenant: str
    service_id: str
    listen: str
    state: StateUrl
    sign_in: str
    sso: dict[str, str]  # the values that the preset needs
    api_key: Secret | None
    admin_key: Secret | None
    lookup_key: Secret | None

    @property
    def has_front_end(self) -> bool:
        return self.sign_in in PRESETS["proxy"]


@dataclass(frozen=True)
class Keys:
    """The tenant's keys in the kernel, as given or as created."""

    lookup: Secret
    admin: Secret | None
    was_empty: bool = False  # the service id had no users


def gather(
    kernel_url: str | None,
    tenant: str | None,
    service_id: str | None,
    listen: str | None,
    state_url: str | None,
    sign_in: str | None,
    sso: dict[str, str | None],
) -> Answers:
    kernel_url = _ask("--kernel-url", kernel_url, "The kernel's URL", DEFAULT_KERNEL, HttpUrl)
    api_key = secret_from_environment(API_KEY) or ask_secret("Its API key, or Enter if it has none")
    tenant = _ask("--tenant", tenant, "The tenant's name", DEFAULT_TENANT)
    service_id = _ask("--service-id", service_id, "Its service id in the kernel", tenant)
    listen = _ask("--listen", listen, "The address to listen on", DEFAULT_LISTEN, Address)
    state_url = _ask("--state-url", state_url, "Where to keep users", DEFAULT_STATE, _state)
    question = f"How people sign in ({', '.join(SIGN_INS)})"
    sign_in = _ask("--sign-in", sign_in, question, TOKENS, _check_sign_in)
    return Answers(
        kernel_url=kernel_url.rstrip("/"),
        tenant=tenant,
        service_id=service_id,
        listen=listen,
        state=_state(state_url),
        sign_in=sign_in,
        sso=_sso_values(sign_in, sso),
        api_key=api_key,
        admin_key=secret_from_environment(ADMIN_KEY),
        lookup_key=secret_from_environment(LOOKUP_KEY),
    )


def on_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask_secret(question: str) -> Secret | None:
    while on_terminal():
        typed = typer.prompt(question, default="", show_default=False, hide_input=True, err=True)
        try:
            return Secret.read(typed, Path()) if typed else None
        except ValueError as error:
            typer.echo(error, err=True)
    return None


def _ask(
    flag: str,
    given: str | None,
    question: str,
    default: str | None = None,
    check: Callable[[str], object] = str,
) -> str:
    while given is None and on_terminal():
        typed: str = typer.prompt(question, default=default, err=True).strip()
        if (cause := _what_is_wrong(typed, check)) is None:
            return typed
        typer.echo(cause, err=True)
    value = default if given is None else given
    if value is None:
        fail(f"{flag} is required. {question}")
    if cause := _what_is_wrong(value, check):
        fail(f"{flag}: {cause}")
    return value


def _what_is_wrong(value: str, check: Callable[[str], object]) -> str | None:
    if not value or not value.isprintable() or value != value.strip():
        return "expected one line of printable text, not empty and not padded"
    try:
        check(value)
    except ValueError as error:
        return str(error)
    return None


def _sso_values(sign_in: str, given: dict[str, str | None]) -> dict[str, str]:
    needs: dict[str, str] = PRESETS["jwt"].get(sign_in, {}).get("needs", {})
    for key, value in given.items():
        if value is not None and key not in needs:
            fail(f"--{key} means nothing with --sign-in {sign_in}")
    return {
        key: _ask(f"--{key}", given.get(key), f"The {key}, which for {sign_in} is {advice}")
        for key, advice in needs.items()
    }


def _check_sign_in(name: str) -> None:
    if name not in SIGN_INS:
        raise ValueError(f"choose from {', '.join(SIGN_INS)}")


def _state(url: str) -> StateUrl:
    return StateUrl.read(url, Path())
