"""Each user's switches, and the instance's quotas. Both are only reported, never enforced."""

from typing import get_args

from .assets import AssetType
from .call import Call, Name
from .failure import Failure, require
from .store import Row

QUOTAS = {"max_users_per_instance": 500, "max_teams_per_instance": 100}
MODULES = {
    "quota": {name: str(limit) for name, limit in QUOTAS.items()},
    "asset_type": {f"{kind}.enabled": "1" for kind in get_args(AssetType)},
}


def get_quotas(call: Call) -> Row:
    return QUOTAS


def get_preferences(call: Call, user_id: Name, module: Name, param_name: Name | None = None) -> Row:
    values = _values(call, user_id, module)
    items = [
        {
            "module": module,
            "param_name": name,
            "param_key": f"{module}.{name}",
            "description": name.replace(".", " "),
            "effective_value": values[_known(module, name)],
        }
        for name in ([param_name] if param_name else values)
    ]
    return {"user_id": user_id, "module": module, "module_description": module, "items": items}


def set_preferences(call: Call, user_id: Name, module: Name, params: dict[Name, str]) -> Row:
    values = _values(call, user_id, module)
    if module == "quota":
        raise Failure(400, "invalid_param_scope: quotas belong to the instance")
    for name, value in params.items():
        values[_known(module, name)] = value
        if value not in ("0", "1"):
            raise Failure(400, f"invalid_param_value: {name} is 0 or 1")
        # Fault: a refusal part-way keeps the switches before it.
        call.db.preferences.put({"user_id": user_id, module: dict(values)})
    return {"ok": True}


def _values(call: Call, user_id: str, module: str) -> dict[str, str]:
    call.db.users.need(user_id)
    require(user_id == call.caller["user_id"], "these preferences are someone else's")
    if module not in MODULES:
        raise Failure(400, f"unknown_module: there is no module {module}")
    return dict((call.db.preferences.get(user_id) or {}).get(module, MODULES[module]))


def _known(module: str, name: str) -> str:
    if name not in MODULES[module]:
        raise Failure(400, f"invalid_param_key: {module} has no {name}")
    return name
