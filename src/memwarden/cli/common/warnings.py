"""What in valid settings deserves a second look."""

from collections.abc import Iterator
from datetime import UTC, datetime

from memwarden.cli.common.terminal import say
from memwarden.config.checks import admitting_secrets
from memwarden.gateway.deployment import Deployment

_SHORT_SECRET = 16


def print_warnings(deployment: Deployment) -> None:
    for warning in warnings(deployment):
        say(f"warning: {warning}", err=True)
    if candidate := deployment.candidate:
        for warning in sorted({*warnings(candidate)} - {*warnings(deployment)}):
            say(f"warning: {candidate.file}: {warning}", err=True)


def warnings(deployment: Deployment) -> Iterator[str]:
    settings = deployment.settings
    for key, secret in admitting_secrets(settings.auth):
        if len(secret.value) < _SHORT_SECRET:
            yield f"{key} has under {_SHORT_SECRET} characters, and could be guessed"
    auth = settings.auth
    names_tenant = [source.names_tenant for source in auth.jwt]
    names_tenant += [auth.proxy.names_tenant] if auth.proxy else []
    if auth.default_tenant and names_tenant and all(names_tenant):
        warning = "auth.default_tenant serves no SSO source, since each names its tenant"
        advice = 'set auth.proxy.headers = { user = "X-Memory-Actor-User" }'
        yield f"{warning}; for a front end that does not, {advice}" if auth.proxy else warning
    if auth.token_pepper and len(auth.token_pepper.value) < _SHORT_SECRET:
        yield f"auth.token_pepper has under {_SHORT_SECRET} characters"
    if shared := auth.shared_bearer:
        yield (
            f"auth.shared_bearer is admitted until {shared.until}: nothing is isolated from it, "
            "and whoever holds it can read, change and delete everyone's memories"
            if datetime.now(UTC).date() <= shared.until
            else f"auth.shared_bearer ended on {shared.until} and is refused; remove the table"
        )
    first_with_key: dict[str, str] = {}
    for name, tenant in settings.tenants.items():
        lookup = tenant.lookup_key
        if lookup and (other := first_with_key.setdefault(lookup.value, name)) != name:
            yield f"tenants.{name} has the lookup_key of {other}, but a key fits one service id"
        if tenant.lookup_key and not tenant.admin_key:
            unless = " without a kernel key" if auth.admits_kernel_keys(name) else ""
            yield f"tenants.{name} has no admin_key, so its users cannot share or bind{unless}"
    for name, upstream in settings.upstreams.items():
        served = [each for each in settings.tenants.values() if each.upstream == name]
        has_token = upstream.token or (served and all(each.token or each.people for each in served))
        if upstream.url and not (has_token or upstream.url.is_loopback):
            yield f"upstreams.{name} has no token; whoever reaches its port can read everything"
        has_sessions = deployment.profiles[name].has_sessions and not upstream.fronts
        if has_sessions and not deployment.separates_sessions(name):
            yield (
                f"upstreams.{name}.separate_sessions is off, so inside the kernel people who "
                "use the same session id share that session's state"
            )
