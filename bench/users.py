"""`python -m bench.users`: does a request cost more when many users are stored?

Each user has a token, and reads one team-shared memory with the reply cache off.
"""

from contextlib import closing
from pathlib import Path
from time import time

from sqlalchemy import insert

from bench import report, workload
from bench.failure import run
from bench.load import Load, measure_in_turns
from bench.report import GOAL_CONNECTIONS, GOAL_REPLY_KB
from bench.servers import launching
from memwarden.config.values import Secret, StateUrl
from memwarden.identity.user_tokens import hash_token, new_token, pepper_id
from memwarden.state import schema
from memwarden.state.changes import changing_people
from memwarden.state.database import Database

FEW, MANY, GOAL = 10, 100_000, 1.2
ROUNDS, SECONDS = 9, 2
PEPPER = Secret("the-benchmarks-own-pepper")

# Stored, and of those how many call.
CASES = ((FEW, FEW), (MANY, FEW), (MANY, 1000), (MANY, MANY))


def main() -> None:
    page, loads = workload.page(GOAL_REPLY_KB), {}
    with launching() as launcher:
        kernel = launcher.kernel(GOAL_REPLY_KB, jwks="{}", visibility="team")
        tokens = {
            count: store_users(launcher.folder / f"{count}.db", count) for count in (FEW, MANY)
        }
        for stored, calling in CASES:
            settings = (
                f'state.url = "sqlite:///{stored}.db"\nauth.token_pepper = "{PEPPER.value}"\n'
            )
            server = launcher.memwarden(
                f"{stored:,} stored, {calling:,} calling", kernel, 0, settings
            )
            loads[server] = Load(tokens[stored][:: stored // calling], page, GOAL_CONNECTIONS)
        samples = measure_in_turns(loads, ROUNDS, SECONDS)

    few, *others = samples
    print(f"\nMedians of {ROUNDS} x {SECONDS} s", report.table(samples), sep="\n\n", end="\n\n")
    for server in others:
        ratio = report.cpu_ratio(samples[few], samples[server])
        print(f"{server.name}: {ratio:.2f} times the CPU of {few.name}")
    print(f"Goal, with the same callers: at most {GOAL}.\n\n{report.environment()}")


def store_users(file: Path, count: int) -> list[str]:
    """Their tokens. The rows are written directly, because the API issues one token a call."""
    tokens = {f"user-{number}": new_token() for number in range(count)}
    rows = {
        schema.users: lambda name: {"realm": "main", "created_at": time()},
        schema.identities: lambda name: {"realm": "main", "subject": name},
        schema.memberships: lambda name: (
            {"tenant": workload.TENANT, "roles": "member", "active": True}
            | {"kernel_user": name, "linked": False}
        ),
        schema.tokens: lambda name: (
            {"hash": hash_token(tokens[name], PEPPER), "pepper_id": pepper_id(PEPPER)}
            | {"label": "default", "created_at": time(), "read_only": False}
        ),
    }
    with closing(Database(StateUrl.read(f"sqlite:///{file}", file.parent))) as database:
        database.prepare()
        with changing_people(database) as db:
            for table, row in rows.items():
                db.execute(insert(table), [{"username": name, **row(name)} for name in tokens])
    return list(tokens.values())


if __name__ == "__main__":
    run(main)
