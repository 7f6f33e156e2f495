"""Settings and state for Memwarden, as several parts need them."""

import json
from contextlib import closing
from pathlib import Path
from time import time

from sqlalchemy import insert

from bench.kernel import JWKS_PATH
from bench.servers import Server
from bench.workload import AUDIENCE, ISSUER, LOOKUP_KEY, PEPPER, TENANT, tenant_name
from memwarden.config.values import Secret, StateUrl
from memwarden.identity.user_tokens import hash_token, new_token, pepper_id
from memwarden.state import schema
from memwarden.state.changes import changing_people
from memwarden.state.database import Database

WHOLE_RUN = 3600  # as a time to live


def before_stub(
    kernel: Server, *, tenants: int = 1, profile: str = "tencentdb", ttl: int = 0
) -> str:
    """Callers bring a JWT that names their tenant."""
    issuer = f'issuer = "{ISSUER}", audience = "{AUDIENCE}"'
    settings = f"""
cache.ttl = {ttl}
upstreams.core = {{ profile = {json.dumps(profile)}, url = "{kernel.url}" }}
auth.jwt = [{{ {issuer}, jwks_url = "{kernel.url}{JWKS_PATH}", tenant_claim = "tenant" }}]
"""
    return settings + "".join(
        f'tenants.{name} = {{ upstream = "core", service_id = "{name}", '
        f'lookup_key = "{LOOKUP_KEY}-{name}" }}\n'
        for name in map(tenant_name, range(tenants))
    )


def on_ledger(kernel: Server, profile: str, state: Path) -> str:
    """For a kernel that records no owners. Callers bring a user token."""
    return f"""{with_users(state)}
upstreams.core = {{ profile = "{profile}", url = "{kernel.url}" }}
tenants.{TENANT} = {{ upstream = "core" }}
"""


def with_users(state: Path) -> str:
    return f'state.url = {json.dumps(f"sqlite:///{state}")}\nauth.token_pepper = "{PEPPER}"\n'


def open_state(file: Path) -> Database:
    return Database(StateUrl.read(f"sqlite:///{file}", file.parent))


def username(number: int) -> str:
    return f"user-{number}"


def store_users(state: Path, count: int) -> list[str]:
    """Their tokens. The rows are written directly, because the API issues one token a call."""
    tokens, pepper = {username(number): new_token() for number in range(count)}, Secret(PEPPER)
    rows = {
        schema.users: lambda name: {"realm": "main", "created_at": time()},
        schema.identities: lambda name: {"realm": "main", "subject": name},
        schema.memberships: lambda name: (
            {"tenant": TENANT, "roles": "member", "active": True}
            | {"kernel_user": name, "linked": False}
        ),
        schema.tokens: lambda name: (
            {"hash": hash_token(tokens[name], pepper), "pepper_id": pepper_id(pepper)}
            | {"label": "default", "created_at": time(), "read_only": False}
        ),
    }
    with closing(open_state(state)) as database:
        database.prepare()
        with changing_people(database) as db:
            for table, row in rows.items():
                db.execute(insert(table), [{"username": name, **row(name)} for name in tokens])
    return list(tokens.values())
