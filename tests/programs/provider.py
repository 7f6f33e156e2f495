"""An OpenID provider that a real client can sign people in with."""

import secrets
from urllib.parse import parse_qsl, urlencode

import httpx
from starlette.responses import RedirectResponse

from tests.support.issuer import Issuer
from tests.support.servers import reply


class Provider(Issuer):
    def __init__(self, tap):
        super().__init__(tap)
        self._at_the_keyboard, self._id_tokens = None, {}
        discovery = {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "jwks_uri": self.url + self.keys_path,
            "code_challenge_methods_supported": ["S256"],
        }
        tap.script(self.discovery_path, reply(discovery))
        tap.script("/authorize", self._authorize)
        tap.script("/token", self._redeem)

    def sign_in(self, front_end_url, user, groups):
        """Follows the redirects as a browser does, and gives the front end's cookies."""
        self._at_the_keyboard = user, list(groups)
        with httpx.Client(trust_env=False, timeout=20) as browser:
            response = browser.get(f"{front_end_url}/oauth2/start")
            for path in ("/authorize", "/oauth2/callback"):
                assert response.next_request.url.host == "127.0.0.1"
                assert response.next_request.url.path == path
                response = browser.send(response.next_request)
                assert response.is_redirect, response.text
            return "; ".join(f"{name}={value}" for name, value in browser.cookies.items())

    async def _authorize(self, exchange):
        query, code = dict(parse_qsl(exchange.seen.query)), secrets.token_hex(8)
        user, groups = self._at_the_keyboard
        self._id_tokens[code] = self.token(
            user,
            aud=query["client_id"],
            nonce=query["nonce"],
            email="someone@example.com",
            groups=groups or None,
            tenant=None,
        )
        answer = urlencode({"code": code, "state": query["state"]})
        return RedirectResponse(f"{query['redirect_uri']}?{answer}", 302)

    async def _redeem(self, exchange):
        code = dict(parse_qsl(exchange.seen.raw.decode()))["code"]
        tokens = {
            "access_token": secrets.token_hex(8),
            "token_type": "Bearer",
            "expires_in": 600,
            "id_token": self._id_tokens.pop(code),
        }
        return reply(tokens, headers={"Content-Type": "application/json"})
