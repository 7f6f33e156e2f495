"""Puts a preset's defaults under the operator's own keys, before either is checked."""

import re
import tomllib
from importlib.resources import files
from typing import Any

from memwarden.config.document import Invalid

PRESETS: dict[str, dict[str, dict[str, Any]]] = tomllib.loads(
    files("memwarden.config").joinpath("presets.toml").read_text(encoding="utf-8")
)

_TABLES = {"proxy": "[auth.proxy]", "jwt": "[[auth.jwt]]"}
# For each blank in a preset's URL: the key that it is taken from, and which part of that key.
_BLANKS = {
    "{issuer_host}": ("issuer", r"(?:https://)?([\w.-]+(?::[0-9]+)?)/?"),
    "{signer_region}": ("signer", r"arn:aws:elasticloadbalancing:([a-z0-9-]+):.+"),
}


def apply_presets(document: dict[str, Any]) -> dict[str, Any]:
    """Whatever has the wrong shape is left as it is, for the conversion to report."""
    if not isinstance(document.get("auth"), dict):
        return document
    auth = dict(document["auth"])
    if "proxy" in auth:
        auth["proxy"] = _expand(auth["proxy"], "proxy", "auth.proxy")
    if isinstance(auth.get("jwt"), list):
        auth["jwt"] = [
            _expand(table, "jwt", f"auth.jwt[{index}]") for index, table in enumerate(auth["jwt"])
        ]
    return document | {"auth": auth}


def _expand(table: Any, kind: str, key: str) -> Any:
    if not (isinstance(table, dict) and isinstance(table.get("preset"), str)):
        return table
    defaults = dict(_preset(table["preset"], kind, f"{key}.preset"))
    for name, advice in defaults.pop("needs", {}).items():
        if name not in table:
            raise Invalid(f"{key}.{name}", f"is required; for {table['preset']} it is {advice}")
    for name, value in defaults.items():
        if isinstance(value, str) and name not in table:
            defaults[name] = _fill(value, table, f"{key}.{name}")
    return _override(defaults, table)


def _preset(name: str, kind: str, key: str) -> dict[str, Any]:
    if name in PRESETS[kind]:
        return PRESETS[kind][name]
    for other, table in _TABLES.items():
        if name in PRESETS[other]:
            raise Invalid(key, f"{name} belongs in {table}")
    raise Invalid(key, f"no preset is named {name!r}; choose from {', '.join(PRESETS[kind])}")


def _fill(value: str, table: dict[str, Any], key: str) -> str:
    for blank, (source, pattern) in _BLANKS.items():
        if blank in value:
            found = re.fullmatch(pattern, str(table[source]))
            if not found:
                raise Invalid(key, f"is required, since it cannot be told from this {source}")
            value = value.replace(blank, found[1])
    return value


def _override(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key. TOML has no null, so `false` is what removes a default."""
    merged = defaults | own
    for name in defaults.keys() & own.keys():
        if own[name] is False:
            del merged[name]
        elif isinstance(defaults[name], dict) and isinstance(own[name], dict):
            merged[name] = _override(defaults[name], own[name])
    return merged
