"""The settings of an SSO front end and of a token issuer."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from memwarden.config.document import Invalid, Table
from memwarden.config.kinds import MAIN_REALM, Realm, Seconds, Text, Timeout
from memwarden.config.values import HeaderName, KeyUrl, Network, Secret

Claim = Text | Annotated[tuple[Text, ...], Meta(min_length=1)]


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


def check_proxy(proxy: ProxyAuth) -> None:
    if not proxy.token and (proxy.token_header or not proxy.peers):
        raise Invalid("auth.proxy.token", "is required, unless peers alone vouch for the front end")
    if bool(proxy.headers.issuer) != bool(proxy.headers.subject):
        raise Invalid("auth.proxy.headers", "issuer and subject go together")
    if not (proxy.headers.user or proxy.headers.subject):
        raise Invalid("auth.proxy.headers.user", "is required, unless issuer and subject are set")


def check_issuers(sources: Sequence[JwtAuth]) -> None:
    for index, source in enumerate(sources):
        key = f"auth.jwt[{index}]"
        if any(earlier.issuer == source.issuer for earlier in sources[:index]):
            raise Invalid(f"{key}.issuer", "is listed twice")
        if source.realm is None and len(sources) > 1:
            raise Invalid(
                f"{key}.realm",
                "is required with more than one issuer: equal ids in one realm are one person",
            )
        if source.keys_max_age < source.keys_refresh + source.keys_cooldown:
            raise Invalid(f"{key}.keys_max_age", "must be at least keys_refresh + keys_cooldown")
        if source.jwks_url is None:
            try:
                KeyUrl(source.issuer)
            except ValueError as error:
                cause = f"cannot serve for discovery ({error}); set jwks_url"
                raise Invalid(f"{key}.issuer", cause) from None
