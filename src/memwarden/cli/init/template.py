"""The text of a new settings file."""

import json
from collections.abc import Iterator

from memwarden.cli.init.answers import ANONYMOUS, TOKENS, Answers

_INTRODUCTION = """\
# Memwarden's settings. `memwarden check` finds mistakes before you serve, and
# docs/configuration.md lists every key. Relative paths start from this file's folder.
# A secret is a string, { env = "NAME" } or { file = "PATH" }.
"""


def render(answers: Answers, files: dict[str, str], *, was_empty: bool) -> str:
    """`files` has the path of each secret that there is, by its name."""
    secret = {name: f"{{ file = {_text(path)} }}" for name, path in files.items()}
    sections = (
        _storage(answers, secret),
        _sign_in(answers, secret),
        _upstream(answers, secret, separate_sessions=was_empty),
        _tenant(answers, secret, create_users=was_empty),
    )
    return "\n".join([_INTRODUCTION, *("\n".join(lines) + "\n" for lines in sections)])


def _storage(answers: Answers, secret: dict[str, str]) -> Iterator[str]:
    yield "[server]"
    yield f"listen = {_text(answers.listen)}"
    yield "\n# Users, their tokens and their links: a SQLite file, or PostgreSQL."
    yield "[state]"
    yield f"url = {secret.get('state_url') or _text(answers.state.secret.value)}"
    yield "\n# One line for each request. Without a path, they go to standard output."
    yield "[audit]"
    yield 'path = "audit.jsonl"'


def _sign_in(answers: Answers, secret: dict[str, str]) -> Iterator[str]:
    yield "[auth]"
    if answers.sign_in == ANONYMOUS:
        yield "# One person on this machine, with no credential. No other sign-in can be added."
        yield "allow_anonymous = true"
        yield '# anonymous_user = "anonymous"    # their user id in the kernel'
        yield '# anonymous_token = "local"       # for a client that must send some bearer'
        return
    yield "# The administrator, who manages users and reads no memories."
    yield f"root_token = {secret['root_token']}"
    yield "# User tokens are hashed with this. If it is lost or changed, none of them works."
    yield f"token_pepper = {secret['token_pepper']}"
    if answers.sign_in == TOKENS:
        return
    yield "# Everyone whom the SSO signs in joins this tenant. To admit only some groups, see"
    yield "# docs/identity.md."
    yield f"default_tenant = {_text(answers.tenant)}"
    if answers.has_front_end:
        yield "\n# The front end sends this token as its bearer. It must overwrite the preset's"
        yield "# headers on every request: see docs/front-ends.md."
        yield "[auth.proxy]"
        yield f"token = {secret['proxy_token']}"
    else:
        yield "\n[[auth.jwt]]"
    for key, value in ({"preset": answers.sign_in} | answers.sso).items():
        yield f"{key} = {_text(value)}"


def _upstream(answers: Answers, secret: dict[str, str], separate_sessions: bool) -> Iterator[str]:
    yield "# The kernel. Nobody but the gateway may be able to reach its port."
    yield "[upstreams.core]"
    yield 'profile = "tencentdb"'
    yield f"url = {_text(answers.kernel_url)}"
    yield "# The kernel's TDAI_GATEWAY_API_KEY."
    yield _optional("token", secret.get("kernel_api_key"))
    yield "# Keeps different people's equal session ids apart in the kernel. Sessions that were"
    yield "# stored without it can no longer be picked by id: see docs/kernels/tencentdb.md."
    yield f"separate_sessions = {json.dumps(separate_sessions)}"


def _tenant(answers: Answers, secret: dict[str, str], create_users: bool) -> Iterator[str]:
    is_bare = answers.tenant.isascii() and answers.tenant.replace("-", "").isalnum()
    yield "# One table for each tenant."
    yield f"[tenants.{answers.tenant if is_bare else _text(answers.tenant)}]"
    yield 'upstream = "core"'
    yield f"service_id = {_text(answers.service_id)}"
    yield "# The key of an ordinary kernel user in no team."
    yield f"lookup_key = {secret['lookup_key']}"
    yield "# Without the kernel's admin key, nobody can share or bind."
    yield _optional("admin_key", secret.get("admin_key"))
    yield "# Creates a caller in the kernel on first use. It takes admin_key."
    yield f"create_users = {json.dumps(create_users)}"


def _optional(key: str, value: str | None) -> str:
    return f"{key} = {value}" if value else f'# {key} = {{ file = "PATH" }}'


def _text(value: str) -> str:
    """For printable text, JSON's strings are also TOML's."""
    return json.dumps(value, ensure_ascii=False)
