"""Settings files, written from dictionaries."""

import json

PROXY_TOKEN = "the-front-ends-own-token"
ROOT_TOKEN = "the-administrators-token"
PEPPER = "the-pepper-for-user-tokens"


def minimal():
    return {
        "auth": {"root_token": ROOT_TOKEN, "proxy": {"token": PROXY_TOKEN}},
        "upstreams": {"core": {"profile": "tencentdb", "url": "http://127.0.0.1:8420"}},
        "tenants": {"acme": {"upstream": "core", "service_id": "acme", "lookup_key": "a-key"}},
    }


def merged(base, changes):
    """Tables merge, and None removes a key."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    both = base | {key: merged(base.get(key), value) for key, value in changes.items()}
    return {key: value for key, value in both.items() if value is not None}


def write_toml(file, document):
    lines = (f"{json.dumps(key)} = {_inline(value)}\n" for key, value in document.items())
    file.write_text("".join(lines), encoding="utf-8")
    return file


def _inline(value):
    if isinstance(value, dict):
        pairs = (f"{_inline(key)} = {_inline(each)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return json.dumps(value, ensure_ascii=False)
