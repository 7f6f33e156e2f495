"""Credentials and ciphertext, assembled at run time so that none stands in the repository."""

import base64
import json
import random
import textwrap


def letters(count, seed=0, among="ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnpqrstuvwxyz23456789"):
    return "".join(random.Random(seed).choices(among, k=count))


def armoured(label, text):
    dashes = "-" * 5
    return f"{dashes}BEGIN {label}{dashes}\n{text}\n{dashes}END {label}{dashes}"


TOKEN, TOKEN_GONE = "gh" + "p_" + letters(36), "[REDACTED:github_token]"
PRIVATE_KEY = armoured("PRIVATE KEY", letters(64, 1))


def ciphertexts(seed=0, size=300):
    """The same amount of random data, in each form that a client may give it."""
    draw = random.Random(seed).randbytes

    def plain(count):
        return base64.b64encode(draw(count)).decode()

    def url_safe(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    def wrapped():
        return "\n".join(textwrap.wrap(plain(size), 64))

    jwe = [b'{"alg":"A256KW","enc":"A256GCM"}', draw(40), draw(12), draw(size), draw(16)]
    fields = {"alg": "A256GCM", "iv": plain(12), "ciphertext": plain(size), "auth_tag": plain(16)}
    return {
        "base64": plain(size),
        "base64url": url_safe(draw(size)),
        "hex": draw(size).hex(),
        "jwe": ".".join(map(url_safe, jwe)),
        "pgp": armoured("PGP MESSAGE", f"Version: 2\n\n{wrapped()}\n={plain(3)}"),
        "age": armoured("AGE ENCRYPTED FILE", wrapped()),
        "joined": f"ENC[AES256_GCM,data:{plain(size)},iv:{plain(32)},tag:{plain(16)},type:str]",
        "json": json.dumps(fields | {"wrapped_key": plain(40), "hmac": plain(32)}, indent=1),
        "hybrid": json.dumps({"key": plain(256), "nonce": plain(12), "data": plain(size)}),
    }
