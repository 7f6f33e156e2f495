"""Every key of `gateway.toml`, with its type and default."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, field
from yarl import URL

from memwarden.config.bounded import MAIN_REALM, Count, Realm, Seconds, Text, Timeout, matching
from memwarden.config.document import Table
from memwarden.config.sso import JwtAuth, ProxyAuth
from memwarden.config.values import Address, HttpUrl, Origin, Rate, Secret, StateUrl
from memwarden.policy.rules import Policy

KIB, MIB = 1 << 10, 1 << 20


class Server(Table, frozen=True):
    listen: Address = Address("127.0.0.1:8700")
    public_url: HttpUrl | None = None
    socket: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    workers: Count = 1
    shutdown_timeout: Count = 30


class Metrics(Table, frozen=True):
    listen: Address | None = None


class State(Table, frozen=True):
    url: StateUrl  # when absent, `load` fills in a file beside the settings


class Audit(Table, frozen=True):
    path: Path | None = None
    max_items: Annotated[int, Meta(ge=0)] = 100


class Shadow(Table, frozen=True):
    config: Path
    sample: Annotated[float, Meta(gt=0, le=1)] = 1
    backlog: Count = 1000
    timeout: Timeout = 5


class Cache(Table, frozen=True):
    ttl: Seconds = 5
    facts_ttl: Seconds = 5
    max_bytes: Count = 64 * MIB

    @property
    def recheck_every(self) -> float:
        """How often an open stream is judged again, so that it ends within `facts_ttl`."""
        return max(self.facts_ttl / 2, 0.1)


class Limits(Table, frozen=True):
    body_bytes: Count = 8 * MIB
    body_timeout: Timeout = 30
    reply_bytes: Count = 32 * MIB
    header_bytes: Count = 64 * KIB
    header_timeout: Timeout = 30
    idle_timeout: Timeout = 75  # longer than a load balancer's, so that it is the one to close
    send_timeout: Timeout = 60
    json_depth: Annotated[int, Meta(ge=1, le=500)] = 100
    user_rate: Rate | None = None
    tenant_rate: Rate | None = None
    user_concurrency: Count | None = None
    tenant_concurrency: Count | None = None


Scope = Annotated[str, matching(r"[!#-\[\]-~]+", "one scope, with no space, quote or backslash")]
Tenants = Annotated[tuple[Text, ...], Meta(min_length=1)]


class KernelKey(Table, frozen=True):
    bearer: Secret | None = None
    tenants: Tenants | None = None


class SharedBearer(Table, frozen=True):
    token: Secret
    until: date
    tenants: Tenants | None = None


class Auth(Table, frozen=True):
    root_token: Secret | None = None
    root_username: Text = "root"
    token_pepper: Secret | None = None
    user_realm: Realm = MAIN_REALM
    allow_anonymous: bool = False
    anonymous_user: Text = "anonymous"
    anonymous_token: Secret | None = None
    default_tenant: str | None = None
    origins: tuple[Origin, ...] = ()
    cors: bool = False
    authorization_servers: tuple[HttpUrl, ...] = ()
    scopes: tuple[Scope, ...] = ()
    proxy: ProxyAuth | None = None
    jwt: tuple[JwtAuth, ...] = ()
    kernel_key: KernelKey | None = None
    shared_bearer: SharedBearer | None = None

    def admits_kernel_keys(self, tenant: str) -> bool:
        return self.kernel_key is not None and tenant in (self.kernel_key.tenants or (tenant,))

    def admits_shared_bearer(self, tenant: str) -> bool:
        shared = self.shared_bearer
        return shared is not None and tenant in (shared.tenants or (tenant,))


Mode = Literal["redact", "report", "off"]


class Redacting(NamedTuple):
    mode: Mode
    replies: bool


Template = Annotated[tuple[Text, ...], Meta(min_length=1)]


class Namespaces(Table, frozen=True):
    """The labels that are put before a client's own, in each scope of a store."""

    personal: Template = ("{user}",)
    channel: Template | None = None
    tenant: Template = ("{tenant}",)

    def prefix(self, scope: str, id: str) -> list[str]:
        """A graph sees a channel as a user, so by default its items lie as a person's do."""
        template = getattr(self, scope) or self.personal
        return [id if label.startswith("{") else label for label in template]


class Upstream(Table, frozen=True):
    profile: Text
    url: HttpUrl | None = None  # required, unless each person has their own
    token: Secret | None = None
    socket: Path | None = None
    ca_file: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    timeout: Timeout = 20
    max_connections: Count = 256
    stream_timeout: Timeout = 600
    max_streams: Count = 2048
    body_bytes: Count | None = None
    separate_sessions: bool | None = None
    fronts: Text | None = None
    namespaces: Namespaces | None = None
    redaction: Mode | None = None
    redact_replies: bool | None = None

    @property
    def address(self) -> str:
        """The same for two upstreams that are one kernel, as far as their spelling tells."""
        url = URL(self.url or "")
        host = "127.0.0.1" if url.host == "localhost" else url.host
        server = self.socket.resolve() if self.socket else f"{host}:{url.port}"
        return f"{server}{url.path}".rstrip("/").lower()


class Person(Table, frozen=True):
    """One person's own server, or own credential."""

    realm: Text = MAIN_REALM
    url: HttpUrl | None = None
    token: Secret | None = None


class Tenant(Table, frozen=True):
    upstream: str
    token: Secret | None = None
    service_id: str | None = None
    lookup_key: Secret | None = None
    admin_key: Secret | None = None
    create_users: bool = False
    rate: Rate | None = None
    concurrency: Count | None = None
    redaction: Mode | None = None
    redact_replies: bool | None = None
    vault_semantic_index: bool = False
    people: dict[str, Person] = field(default_factory=dict)


class OwnRule(Table, frozen=True):
    kind: Annotated[str, matching("[a-z][a-z0-9_]{0,39}", "a lower-case word, such as staff_id")]
    pattern: Text
    high_risk: bool = False


class Redaction(Table, frozen=True):
    mode: Mode = "redact"
    replies: bool = False
    rules: tuple[OwnRule, ...] = ()
    exempt: tuple[Text, ...] = ()


class Settings(Table, frozen=True):
    auth: Auth
    upstreams: Annotated[dict[str, Upstream], Meta(min_length=1)]
    tenants: Annotated[dict[str, Tenant], Meta(min_length=1)]
    state: State
    server: Server = field(default_factory=Server)
    metrics: Metrics = field(default_factory=Metrics)
    audit: Audit = field(default_factory=Audit)
    cache: Cache = field(default_factory=Cache)
    limits: Limits = field(default_factory=Limits)
    policy: Policy = field(default_factory=Policy)
    redaction: Redaction = field(default_factory=Redaction)
    shadow: Shadow | None = None

    def redaction_of(self, tenant: str) -> Redacting:
        """The tenant's own setting, or else its upstream's, or else the general one."""
        own = self.tenants[tenant]
        upstream = self.upstreams[own.upstream]
        replies = (own.redact_replies, upstream.redact_replies, self.redaction.replies)
        mode = own.redaction or upstream.redaction or self.redaction.mode
        return Redacting(mode, next(each for each in replies if each is not None))

    @property
    def default_tenant(self) -> str | None:
        """The anonymous user needs no setting where there is just one."""
        return self.auth.default_tenant or (
            min(self.tenants) if self.auth.allow_anonymous else None
        )
