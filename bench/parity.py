"""Shows that the proxies do the same job, before their costs are compared."""

import httpx

from bench.failure import Failure
from bench.issuer import Issuer
from bench.servers import Server
from bench.workload import LEAKY_SESSION, OWNER, QUERY_PATH, STRANGER, TENANT, query


def check_job(proxy: Server, kernel: Server, issuer: Issuer, page: list[dict]) -> list[str]:
    """The duties that were checked. Raises if the proxy neglects one."""
    owner, stranger, forged = issuer.token(OWNER), issuer.token(STRANGER), Issuer().token(OWNER)
    whole = {"messages": page, "total": len(page)}
    leaky, misnamed = query(session=LEAKY_SESSION), query(user=STRANGER)
    if whole in (_data(kernel, owner, leaky), _data(kernel, owner, misnamed)):
        raise Failure("the stub kernel leaves a proxy nothing to strip or to pin")

    duties = {
        "refuses a forged token": _ask(proxy, forged, query()).status_code == 401,
        "refuses a non-owner": _ask(proxy, stranger, query()).status_code == 403,
        "pins the owner": _data(proxy, owner, misnamed) == whole,
        "strips a foreign item": _data(proxy, owner, leaky) == whole,
        "audits what it returns": page[0]["id"] in proxy.audit.read_text(),
    }
    if neglected := [duty for duty, done in duties.items() if not done]:
        raise Failure(f"{proxy.name} fails these checks: {', '.join(neglected)}")
    return list(duties)


def _ask(server: Server, token: str, body: dict) -> httpx.Response:
    headers = {"authorization": f"Bearer {token}", "x-tdai-service-id": TENANT}
    try:
        return httpx.post(server.url + QUERY_PATH, json=body, headers=headers, trust_env=False)
    except httpx.TransportError as error:
        raise Failure(f"{server.name} did not answer: {error!r}") from None


def _data(server: Server, token: str, body: dict) -> dict | None:
    response = _ask(server, token, body)
    return response.json().get("data") if response.status_code == 200 else None
