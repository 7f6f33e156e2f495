"""The settings of an SSO front end and of a token issuer."""

from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Literal

from msgspec import Meta, field

from memwarden.config.bounded import MAIN_REALM, Realm, Role, Seconds, Text, Timeout
from memwarden.config.document import Invalid, Table
from memwarden.config.values import HeaderName, KeyUrl, Network, Secret

Claim = Text | Annotated[tuple[Text, ...], Meta(min_length=1)]
Encoding = Literal["utf-8", "percent", "base64-json"]
Algorithm = Literal[
    "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"
]


class Grant(Table, frozen=True):
    """What a group is worth. Without a tenant, its roles hold in all of the caller's."""

    tenant: Text | None = None
    roles: tuple[Role, ...] = ()


class Source(Table, frozen=True, kw_only=True):
    preset: Text | None = None
    tenant_values: dict[str, Text] = field(default_factory=dict)
    groups: dict[str, Grant] = field(default_factory=dict)
    require_channel: bool = False

    def grants(self) -> Iterator[tuple[str, Grant]]:
        """Each with its key in this table."""
        return ((f"groups.{name!r}", grant) for name, grant in self.groups.items())

    @property
    def grants_tenants(self) -> bool:
        return any(grant.tenant for _, grant in self.grants())


class ActorHeaders(Table, frozen=True):
    """Which headers the front end sets. One that is left out is not read."""

    user: HeaderName | None = None
    issuer: HeaderName | None = None
    subject: HeaderName | None = None
    agent: HeaderName | None = None
    tenant: HeaderName | None = None
    groups: HeaderName | None = None


class Encodings(Table, frozen=True):
    user: Encoding = "utf-8"
    issuer: Encoding = "utf-8"
    subject: Encoding = "utf-8"
    tenant: Encoding = "utf-8"
    groups: Encoding = "utf-8"


class Separators(Table, frozen=True):
    tenant: Text | None = None
    groups: Text | None = None


class ProxyAuth(Source, frozen=True):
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
    encodings: Encodings = Encodings()
    separators: Separators = Separators()

    @property
    def names_tenant(self) -> bool:
        return self.headers.tenant is not None or self.grants_tenants


class JwtAuth(Source, frozen=True):
    issuer: Text
    audience: Text | Annotated[tuple[Text, ...], Meta(min_length=1)]
    audience_claim: Claim = "aud"
    required_claims: dict[str, str | bool | int] = field(default_factory=dict)
    jwks_url: KeyUrl | None = None
    signer: Text | None = None
    pem_url: KeyUrl | None = None
    user_claim: Claim = "sub"
    user_prefix_claim: Claim | None = None
    person_claim: Claim | None = None
    service_claim: Claim | None = None
    tenant_claim: Claim | None = None
    groups_claim: Claim | None = None
    roles_claim: Claim | None = None
    roles: dict[str, Grant] = field(default_factory=dict)
    realm: Realm | None = None
    header: HeaderName | None = None
    algorithms: Annotated[tuple[Algorithm, ...], Meta(min_length=1)] | None = None
    leeway: Seconds = 5
    keys_refresh: Timeout = 300
    keys_cooldown: Timeout = 5
    keys_max_age: Timeout = 86_400

    def grants(self) -> Iterator[tuple[str, Grant]]:
        yield from super().grants()
        yield from ((f"roles.{name!r}", grant) for name, grant in self.roles.items())

    @property
    def names_tenant(self) -> bool:
        return self.tenant_claim is not None or self.grants_tenants

    @property
    def realm_name(self) -> str:
        return self.realm or MAIN_REALM

    @property
    def audiences(self) -> tuple[str, ...]:
        return (self.audience,) if isinstance(self.audience, str) else self.audience


def check_sources(
    proxy: ProxyAuth | None, jwt: Sequence[JwtAuth], tenant_names: Collection[str]
) -> None:
    if proxy:
        _check_proxy(proxy)
        _check_grants(proxy, "auth.proxy", tenant_names)
    _check_issuers(jwt)
    for index, source in enumerate(jwt):
        _check_grants(source, f"auth.jwt[{index}]", tenant_names)


def _check_proxy(proxy: ProxyAuth) -> None:
    headers = proxy.headers
    if not proxy.token and (proxy.token_header or not proxy.peers):
        raise Invalid("auth.proxy.token", "is required, unless peers alone vouch for the front end")
    if bool(headers.issuer) != bool(headers.subject):
        raise Invalid("auth.proxy.headers", "issuer and subject go together")
    if not (headers.user or headers.subject):
        raise Invalid("auth.proxy.headers.user", "is required, unless issuer and subject are set")
    if proxy.tenant_values and not headers.tenant:
        raise Invalid("auth.proxy.headers.tenant", "is required with tenant_values")
    if proxy.groups and not headers.groups:
        raise Invalid("auth.proxy.headers.groups", "is required with groups")
    if proxy.groups and proxy.encodings.groups != "base64-json":
        separator = proxy.separators.groups
        if separator is None:
            raise Invalid("auth.proxy.separators.groups", 'is required with groups, such as ","')
        for name in proxy.groups:
            if separator in name and proxy.encodings.groups == "utf-8":
                cause = "holds the separator, so it would arrive as two groups"
                raise Invalid(f"auth.proxy.groups.{name!r}", cause)


def _check_issuers(sources: Sequence[JwtAuth]) -> None:
    for index, source in enumerate(sources):
        key = f"auth.jwt[{index}]"
        if (source.issuer, source.header) in [(one.issuer, one.header) for one in sources[:index]]:
            raise Invalid(f"{key}.issuer", "is listed twice")
        if source.realm is None and len(sources) > 1:
            raise Invalid(
                f"{key}.realm",
                "is required with more than one issuer: equal ids in one realm are one person",
            )
        if source.preset == "keycloak" and "account" in source.audiences:
            raise Invalid(
                f"{key}.audience",
                "Keycloak puts account in the tokens of every application in the realm; "
                "add an audience mapper, and name its value",
            )
        _check_companions(source, key)
        _check_keys(source, key)


def _check_companions(source: JwtAuth, key: str) -> None:
    for name, companion in (
        ("tenant_values", "tenant_claim"),
        ("groups", "groups_claim"),
        ("roles", "roles_claim"),
        ("service_claim", "person_claim"),
        ("signer", "pem_url"),
        ("pem_url", "signer"),
    ):
        if getattr(source, name) and not getattr(source, companion):
            raise Invalid(f"{key}.{companion}", f"is required with {name}")


def _check_keys(source: JwtAuth, key: str) -> None:
    if source.keys_max_age < source.keys_refresh + source.keys_cooldown:
        raise Invalid(f"{key}.keys_max_age", "must be at least keys_refresh + keys_cooldown")
    if source.jwks_url and source.pem_url:
        raise Invalid(f"{key}.jwks_url", "is not used with signer, whose keys come from pem_url")
    if not (source.jwks_url or source.pem_url):
        try:
            KeyUrl(source.issuer)
        except ValueError as error:
            cause = f"cannot serve for discovery ({error}); set jwks_url"
            raise Invalid(f"{key}.issuer", cause) from None


def _check_grants(source: ProxyAuth | JwtAuth, key: str, tenant_names: Collection[str]) -> None:
    mapped = {f"tenant_values.{value!r}": name for value, name in source.tenant_values.items()}
    for entry, grant in source.grants():
        if grant.tenant:
            mapped[f"{entry}.tenant"] = grant.tenant
        elif not grant.roles:
            raise Invalid(f"{key}.{entry}", "grants nothing; give it a tenant, roles or both")
        elif not source.names_tenant:
            cause = "is required: roles hold within a tenant, and this source names none"
            raise Invalid(f"{key}.{entry}.tenant", cause)
    for entry, name in mapped.items():
        if name not in tenant_names:
            raise Invalid(f"{key}.{entry}", f"no tenant is named {name!r}")
