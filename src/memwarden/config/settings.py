"""Every key of `gateway.toml`, with its type and default."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from memwarden.config.document import Table
from memwarden.config.values import Address, HeaderName, HttpUrl, KeyUrl, Network, Origin, Secret
from memwarden.policy.rules import Policy

MAIN_REALM = "main"
KIB, MIB = 1 << 10, 1 << 20

Text = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(ge=0, le=604_800)]
Timeout = Annotated[float, Meta(gt=0, le=604_800)]
Realm = Annotated[str, Meta(pattern="^[a-z0-9-]+$")]
Claim = Text | Annotated[tuple[Text, ...], Meta(min_length=1)]


class Server(Table, frozen=True):
    listen: Address = Address("127.0.0.1:8700")
    workers: Count = 1
    shutdown_timeout: Count = 30


class State(Table, frozen=True):
    url: Annotated[str, Meta(pattern="^(sqlite|postgresql)://")] = "sqlite:///memwarden.db"


class Audit(Table, frozen=True):
    path: Path | None = None
    max_items: Annotated[int, Meta(ge=0)] = 100


class Cache(Table, frozen=True):
    ttl: Seconds = 5
    facts_ttl: Seconds = 5
    max_bytes: Count = 64 * MIB


class Limits(Table, frozen=True):
    body_bytes: Count = 8 * MIB
    body_timeout: Timeout = 30
    reply_bytes: Count = 32 * MIB
    header_bytes: Count = 64 * KIB
    json_depth: Annotated[int, Meta(ge=1, le=500)] = 100


class ActorHeaders(Table, frozen=True):
    """Which headers the front end sets. One that is left out is not read."""

    user: HeaderName | None = None
    issuer: HeaderName | None = None
    subject: HeaderName | None = None
    agent: HeaderName | None = None
    tenant: HeaderName | None = None


class ProxyAuth(Table, frozen=True):
    token: Secret | None = None
    token_header: HeaderName | None = None
    peers: tuple[Network, ...] = ()
    realm: Realm = MAIN_REALM
    headers: ActorHeaders = ActorHeaders(
        user=HeaderName("X-Memory-Actor-User"),
        issuer=HeaderName("X-Memory-Actor-Issuer"),
        subject=HeaderName("X-Memory-Actor-Sub"),
        agent=HeaderName("X-Memory-Actor-Agent"),
        tenant=HeaderName("X-Memory-Actor-Tenant"),
    )


Algorithm = Literal[
    "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"
]


class JwtAuth(Table, frozen=True):
    issuer: Text
    audience: Text | Annotated[tuple[Text, ...], Meta(min_length=1)]
    jwks_url: KeyUrl | None = None
    user_claim: Claim = "sub"
    tenant_claim: Claim | None = None
    realm: Realm | None = None
    header: HeaderName | None = None
    algorithms: Annotated[tuple[Algorithm, ...], Meta(min_length=1)] | None = None
    leeway: Seconds = 5
    keys_refresh: Timeout = 300
    keys_cooldown: Timeout = 5
    keys_max_age: Timeout = 86_400


class Auth(Table, frozen=True):
    root_token: Secret | None = None
    root_username: Text = "root"
    token_pepper: Secret | None = None
    default_tenant: str | None = None
    origins: tuple[Origin, ...] = ()
    proxy: ProxyAuth | None = None
    jwt: tuple[JwtAuth, ...] = ()


class Upstream(Table, frozen=True):
    profile: Text
    url: HttpUrl
    token: Secret | None = None
    timeout: Timeout = 20
    max_connections: Count = 256
    body_bytes: Count | None = None
    separate_sessions: bool = False


class Tenant(Table, frozen=True):
    upstream: str
    service_id: str | None = None
    lookup_key: Secret | None = None
    admin_key: Secret | None = None


class Settings(Table, frozen=True):
    auth: Auth
    upstreams: Annotated[dict[str, Upstream], Meta(min_length=1)]
    tenants: Annotated[dict[str, Tenant], Meta(min_length=1)]
    server: Server = field(default_factory=Server)
    state: State = field(default_factory=State)
    audit: Audit = field(default_factory=Audit)
    cache: Cache = field(default_factory=Cache)
    limits: Limits = field(default_factory=Limits)
    policy: Policy = field(default_factory=Policy)
