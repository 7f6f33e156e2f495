"""What OAuth asks of a protected resource: where to get a token, and a challenge that says so."""

from collections.abc import Iterable
from urllib.parse import quote

from msgspec import json
from yarl import URL

from memwarden.config.settings import Settings
from memwarden.profiles.route import Profile, RouteTable
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Reply, Request

_WELL_KNOWN = (".well-known", "oauth-protected-resource")


class ProtectedResource:
    def __init__(self, settings: Settings, profiles: Iterable[Profile]) -> None:
        endpoints = {each.pattern: each for profile in profiles for each in profile.table.mcp}
        self._endpoints, self._settings = RouteTable(endpoints.values()), settings
        # From the settings, because whoever sends a request chooses its Host.
        listen = settings.server.listen
        self._url = URL(
            settings.server.public_url
            or URL.build(
                scheme="https" if settings.server.tls_cert else "http",
                host=listen.host,
                port=listen.port,
            )
        )

    def is_endpoint(self, method: str, path: tuple[str, ...]) -> bool:
        return self._endpoints.find(method, path) is not None

    def metadata(self, request: Request, path: tuple[str, ...]) -> Reply | None:
        """None unless that is what is asked for."""
        if request.method != "GET" or path[:2] != _WELL_KNOWN or not self._endpoints.endpoints:
            return None
        base, rest = tuple(filter(None, self._url.parts[1:])), path[2:]
        rest = rest[len(base) :] if rest[: len(base)] == base else rest
        if rest and not self.is_endpoint("POST", rest):
            raise Refusal(Reason.NOT_FOUND)
        auth = self._settings.auth
        issuers = [each.issuer for each in auth.jwt if each.header is None]
        document = {
            "resource": self._resource(rest),
            "authorization_servers": auth.authorization_servers or list(dict.fromkeys(issuers)),
            "scopes_supported": auth.scopes,
            "bearer_methods_supported": ["header"],
        }
        return Reply(200, (), json.encode({key: value for key, value in document.items() if value}))

    def challenge(self, path: tuple[str, ...]) -> str:
        """Further parameters for `WWW-Authenticate`."""
        origin = str(self._url.origin())
        where = self._resource(path).replace(origin, "/".join([origin, *_WELL_KNOWN]), 1)
        scopes = " ".join(self._settings.auth.scopes)
        return f', resource_metadata="{where}"' + (f', scope="{scopes}"' if scopes else "")

    def check_origin(self, request: Request) -> None:
        """Whatever the credential: a page that has pointed its own name here needs none."""
        allowed = (None, str(self._url.origin()), *self._settings.auth.origins)
        if request.header("origin") not in allowed:
            raise Refusal(Reason.CROSS_ORIGIN, "this page's origin is not in auth.origins")

    def _resource(self, path: tuple[str, ...]) -> str:
        return "/".join([str(self._url).rstrip("/"), *(quote(each, safe=":@") for each in path)])
