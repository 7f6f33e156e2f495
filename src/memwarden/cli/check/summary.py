"""What a valid settings file amounts to."""

from collections import defaultdict
from collections.abc import Iterator

from memwarden.config.bounded import MAIN_REALM
from memwarden.config.settings import Auth
from memwarden.gateway.deployment import Deployment
from memwarden.profiles.route import Profile


def summary(deployment: Deployment, state: str) -> Iterator[str]:
    settings = deployment.settings
    for name, upstream in settings.upstreams.items():
        routes = len(deployment.profiles[name].table.open)
        url = upstream.url or "one for each person"
        yield f"upstream {name}: {url}, profile {upstream.profile}, {routes} open routes"
    for name, tenant in settings.tenants.items():
        service = f", service id {tenant.service_id}" if tenant.service_id else ""
        yield f"tenant {name}: upstream {tenant.upstream}{service}"
    for realm, sources in _realms(settings.auth).items():
        shared = " (the same id from any of them is one person)" if len(sources) > 1 else ""
        yield f"realm {realm}: {', '.join(sources)}{shared}"
    yield f"state: {settings.state.url}, {state}"
    yield f"audit: {settings.audit.path or 'standard output'}"
    if deployment.candidate:
        yield f"shadow: {deployment.candidate.file}, compared and not enforced"


def profile_summary(profile: Profile) -> str:
    closed = sum(each.closed is not None for each in profile.table.endpoints)
    return f"profile {profile.file.stem}: {len(profile.table.open)} open routes, {closed} closed"


def _realms(auth: Auth) -> dict[str, list[str]]:
    realms = defaultdict(list)
    if auth.token_pepper:
        realms[auth.user_realm].append("user tokens")
    if auth.kernel_key:
        realms[MAIN_REALM].append("kernel keys")
    if auth.allow_anonymous:
        realms[MAIN_REALM].append(f"anonymous, as {auth.anonymous_user}")
    if auth.proxy:
        realms[auth.proxy.realm].append("auth.proxy")
    for source in auth.jwt:
        realms[source.realm_name].append(source.issuer)
    return realms
