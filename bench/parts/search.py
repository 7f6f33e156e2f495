"""Does a page of thread search cost more when the ledger is large?"""

import json
from contextlib import closing
from pathlib import Path

from sqlalchemy import insert

from bench.gateways import on_ledger, open_state, store_users, username
from bench.load import Load, request
from bench.report import Findings, Options, against, cpu, table
from bench.servers import Launcher
from bench.trials import BRIEF, Trial, take_turns
from bench.workload import TENANT, THREADS_PATH, thread_id
from memwarden.identity.kernel_ids import in_one_space
from memwarden.state.schema import claims

FEW, MANY, PAGE = 1000, 100_000, 10


class Search(Load):
    """`expected` has the ids of the caller's threads."""

    def is_right(self, sent: bytes, body: bytes) -> bool:
        found = [row["thread_id"] for row in json.loads(body)]
        return len(found) == len(self._expected.intersection(found)) == PAGE


def run(launcher: Launcher, options: Options) -> Findings:
    kernel, many, trials = launcher.kernel(1), max(FEW, options.scaled(MANY)), []
    ids = list(map(thread_id, range(many)))
    # Claims, and the users over whom they are evenly spread.
    for count, users in ((FEW, 10), (many, many // 100), (FEW, 1), (many, 1), (many, 10)):
        state = launcher.folder / f"{len(trials)}.db"
        token = store_users(state, users)[0]
        _store_claims(state, ids[:count], users)
        name = f"{count:,}, of which {count // users:,} the caller's"
        gateway = launcher.with_settings(name, on_ledger(kernel, "langgraph", state))
        load = Search([request(THREADS_PATH, {"limit": PAGE}, token)], set(ids[:count:users]), 1)
        trials.append(Trial(name, gateway, load, length=BRIEF))
    take_turns(trials, options.rounds, options.seconds)

    rows = [[each.name, cpu(each), against(each, trials[0])] for each in trials]
    return Findings(
        [table(["Claims", "CPU a page, µs (by round)", "Against the first"], rows)], trials
    )


def _store_claims(state: Path, ids: list[str], users: int) -> None:
    owners = [in_one_space(TENANT, "main", username(number)) for number in range(users)]
    rows = [
        {"kernel": "core", "kind": "thread", "id": json.dumps([id]), "tenant": TENANT}
        | {"owner": owners[number % users], "created_at": 1}
        for number, id in enumerate(ids)
    ]
    with closing(open_state(state)) as database, database.writing() as (db, _):
        db.execute(insert(claims), rows)
