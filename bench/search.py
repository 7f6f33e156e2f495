"""`python -m bench.search`: does a page of thread search cost more when the ledger is large?"""

import json
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from sqlalchemy import insert

from bench import report
from bench.failure import Failure, run
from bench.ledger_kernel import SEARCH_PATH, thread_id
from bench.servers import Server, launching
from bench.users import PEPPER, store_users
from bench.workload import LOOPBACK, TENANT
from memwarden.config.values import StateUrl
from memwarden.identity.kernel_ids import in_one_space
from memwarden.state.database import Database
from memwarden.state.schema import claims

FEW, MANY, GOAL = 1000, 100_000, 2
PAGE, ROUNDS, CPU_SECONDS = 10, 7, 1

# Claims, and the users over whom they are evenly spread.
CASES = ((FEW, 10), (MANY, 1000), (FEW, 1), (MANY, 1), (MANY, 10))


def main() -> None:
    with launching() as launcher:
        kernel, callers = launcher.ledger_kernel(), {}
        for count, users in CASES:
            file = launcher.folder / f"{count}-{users}.db"
            token = store_users(file, users)[0]
            name = f"{count:,} claims, {count // users:,} of them the caller's"
            owned = store_claims(file, count, users)
            gateway = launcher.on_ledger(name, "langgraph", kernel, file.name, PEPPER.value)
            callers[gateway] = token, owned
        _, *rounds = (
            [cpu_us_a_page(gateway, *caller) for gateway, caller in callers.items()]
            for _ in range(1 + ROUNDS)
        )

    costs = list(zip(*rounds, strict=True))
    for gateway, each in zip(callers, costs, strict=True):
        print(f"{gateway.name}: {median(each):,.0f} µs ({min(each):,.0f}-{max(each):,.0f})")
    few, many, all_of_few, all_of_many, _ = map(median, costs)
    outcome = "met" if many / few <= GOAL else "MISSED"
    print(f"\nAs others' claims grow: {many / few:.2f} times. Goal, at most {GOAL}: {outcome}.")
    print(f"As the caller's own grow: {all_of_many / all_of_few:.2f} times.")
    print(f"\n{report.environment()}")


def store_claims(file: Path, count: int, users: int) -> set[str]:
    """The ids of the first user's threads."""
    ids = list(map(thread_id, range(count)))
    rows = [
        {"kernel": "core", "kind": "thread", "id": json.dumps([id]), "tenant": TENANT}
        | {"owner": in_one_space(TENANT, "main", f"user-{number % users}"), "created_at": 1}
        for number, id in enumerate(ids)
    ]
    database = Database(StateUrl.read(f"sqlite:///{file}", file.parent))
    with closing(database), database.writing() as (db, _):
        db.execute(insert(claims), rows)
    return set(ids[::users])


def cpu_us_a_page(gateway: Server, token: str, owned: set[str]) -> float:
    body, headers = json.dumps({"limit": PAGE}), {"authorization": f"Bearer {token}"}
    pages, before = 0, gateway.cpu_seconds()
    with closing(HTTPConnection(LOOPBACK, gateway.port)) as connection:
        while (spent := gateway.cpu_seconds() - before) < CPU_SECONDS:
            connection.request("POST", SEARCH_PATH, body, headers)
            response = connection.getresponse()
            page = json.load(response)
            if response.status != 200 or len({row["thread_id"] for row in page} & owned) != PAGE:
                raise Failure(f"{gateway.name}: not a full page of the caller's threads: {page}")
            pages += 1
    return spent / pages * 1e6


if __name__ == "__main__":
    run(main)
