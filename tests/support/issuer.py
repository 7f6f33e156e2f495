"""An identity provider: discovery, keys and tokens."""

import base64
import json
import time
from functools import cache

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.support.servers import reply
from tests.support.settings import merged

DISCOVERY = "/.well-known/openid-configuration"


@cache
def private_key(kid):
    """The same key for the same id, of the type that the id starts with."""
    if kid.startswith("ec"):
        return ec.generate_private_key(ec.SECP256R1())
    if kid.startswith("ed"):
        return ed25519.Ed25519PrivateKey.generate()
    return rsa.generate_private_key(65537, 1024 if kid.startswith("weak") else 2048)


def algorithm_of(kid):
    return {"ec": "ES256", "ed": "EdDSA"}.get(kid[:2], "RS256")


def jwk(kid, **fields):
    algorithm = algorithm_of(kid)
    public = jwt.get_algorithm_by_name(algorithm).to_jwk(
        private_key(kid).public_key(), as_dict=True
    )
    return merged(public | {"kid": kid, "alg": algorithm, "use": "sig"}, fields)


def pem(kid):
    public = private_key(kid).public_key()
    return public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def by_hand(header, claims, sign, padded=False):
    """A token that no JWT library would write."""

    def part(value):
        raw = value if type(value) is bytes else json.dumps(value).encode()
        text = base64.urlsafe_b64encode(raw).decode()
        return text if padded else text.rstrip("=")

    signed = f"{part(header)}.{part(claims)}"
    return f"{signed}.{part(sign(signed.encode()))}"


def signer(kid):
    algorithm = jwt.get_algorithm_by_name(algorithm_of(kid))
    return lambda data: algorithm.sign(data, private_key(kid))


class Issuer:
    def __init__(self, tap, name=""):
        self.tap, self.url, self.keys_path = tap, tap.url + name, f"{name}/keys"
        self.discovery_path = name + DISCOVERY
        tap.script(
            self.discovery_path, reply({"issuer": self.url, "jwks_uri": tap.url + self.keys_path})
        )
        self.publish(jwk("rsa-1"))

    def publish(self, *entries):
        self.tap.script(self.keys_path, reply({"keys": entries}))

    @property
    def fetches(self):
        return len(self.tap.sent(self.keys_path))

    def settings(self, **changes):
        return merged(
            {"issuer": self.url, "audience": "memwarden", "tenant_claim": "tenant"}, changes
        )

    def claims(self, user, **changes):
        usual = {"iss": self.url, "aud": "memwarden", "sub": user, "tenant": "acme"}
        return merged(usual | {"exp": int(time.time()) + 600}, changes)

    def token(self, user, *, key="rsa-1", algorithm=None, header=None, **changes):
        return jwt.encode(
            self.claims(user, **changes),
            private_key(key),
            algorithm or algorithm_of(key),
            merged({"kid": key}, header or {}),
        )
