"""An identity provider that lasts for one run."""

import json
import time

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from bench.workload import AUDIENCE, ISSUER, KEY_ID, tenant_of

_LIFETIME = 86_400


class Issuer:
    def __init__(self) -> None:
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)

    def jwks(self) -> str:
        key = jwt.algorithms.RSAAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        return json.dumps({"keys": [key | {"kid": KEY_ID, "alg": "RS256"}]})

    def token(self, user: str) -> str:
        claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": user, "exp": int(time.time()) + _LIFETIME}
        claims["tenant"] = tenant_of(user)
        return jwt.encode(claims, self._key, "RS256", headers={"kid": KEY_ID})
