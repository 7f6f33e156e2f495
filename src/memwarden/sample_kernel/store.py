"""Tables of JSON rows, read from memory and written through to one SQLite file.

Rows are saved as ASCII JSON, so lone surrogates, which SQLite text cannot hold, survive.
Only one process may use the file at a time.
"""

import json
import secrets
import sqlite3
import string
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .failure import Failure

Row = dict[str, Any]

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS rows (space TEXT, key TEXT, row TEXT, UNIQUE (space, key));
"""


def timestamp(moment: datetime | None = None) -> str:
    """UTC at a fixed width, so that timestamps sort as text."""
    return (moment or datetime.now(UTC)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def new_id(prefix: str) -> str:
    alphabet = string.ascii_lowercase + string.digits
    return f"{prefix}-{''.join(secrets.choice(alphabet) for _ in range(10))}"


def created_now() -> Row:
    return dict.fromkeys(("created_at", "updated_at"), timestamp())


def pick(row: Row, *names: str) -> Row:
    return {name: row[name] for name in names}


def omit(row: Row, *names: str) -> Row:
    return {name: value for name, value in row.items() if name not in names}


class Table:
    def __init__(self, db: sqlite3.Connection, service: str, entity: str, key: str) -> None:
        self._db, self._entity, self._key = db, entity, key
        self._space = json.dumps([service, entity])
        saved = db.execute("SELECT row FROM rows WHERE space = ? ORDER BY rowid", [self._space])
        self._rows: dict[str, Row] = {row[key]: row for row in (json.loads(r) for (r,) in saved)}

    def get(self, key: str) -> Row | None:
        return self._rows.get(key)

    def need(self, key: str) -> Row:
        if key not in self._rows:
            raise Failure(404, f"{self._entity}_not_found: nothing has the id {key}")
        return self._rows[key]

    def find(self, **where: object) -> list[Row]:
        """Rows with all of the given values, newest first."""
        wanted = where.items()
        return [row for row in reversed(self._rows.values()) if wanted <= row.items()]

    def first(self, **where: object) -> Row | None:
        return next(iter(self.find(**where)), None)

    def put(self, row: Row) -> Row:
        """Add a row, or replace one without changing its place in the order."""
        self._db.execute(
            "INSERT INTO rows VALUES (?, ?, ?) "
            "ON CONFLICT (space, key) DO UPDATE SET row = excluded.row",
            [self._space, json.dumps(row[self._key]), json.dumps(row)],
        )
        self._rows[row[self._key]] = row
        return row

    def update(self, row: Row, changes: Row) -> Row:
        return self.put(row | changes | {"updated_at": timestamp()})

    def remove(self, rows: Iterable[Row]) -> int:
        keys = {row[self._key] for row in rows}
        for key in keys:
            self._db.execute(
                "DELETE FROM rows WHERE space = ? AND key = ?", [self._space, json.dumps(key)]
            )
            del self._rows[key]
        return len(keys)

    def remove_where(self, **where: object) -> int:
        return self.remove(self.find(**where))

    def remove_each(self, keys: Iterable[str]) -> Row:
        """The reply to a batch delete."""
        deleted, failed = [], []
        for key in keys:
            if key in self._rows:
                self.remove([self._rows[key]])
                deleted.append(key)
            else:
                failed.append({"id": key, "reason": "not_found"})
        return {"deleted_ids": deleted, "failed": failed}


class Shared:
    """Fault: these tables are the same under every service id."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.documents = Table(db, "", "document", "id")
        self.skills = Table(db, "", "skill", "storage_dir")
        self.skill_buffers = Table(db, "", "skill_buffer", "folder")


class Instance:
    """Everything that one service id can reach."""

    def __init__(self, db: sqlite3.Connection, service: str, shared: Shared) -> None:
        self.service = service
        self.users = Table(db, service, "user", "user_id")
        self.keys = Table(db, service, "user_key", "key_id")
        self.teams = Table(db, service, "team", "team_id")
        self.members = Table(db, service, "member", "id")
        self.agents = Table(db, service, "agent", "agent_id")
        self.assets = Table(db, service, "asset", "asset_id")
        self.bindings = Table(db, service, "binding", "id")
        self.grants = Table(db, service, "acl", "id")
        self.tasks = Table(db, service, "task", "task_id")
        self.links = Table(db, service, "task_agent", "id")
        self.participations = Table(db, service, "participation", "id")
        self.preferences = Table(db, service, "preference", "user_id")
        self.messages = Table(db, service, "message", "id")
        self.facts = Table(db, service, "fact", "id")
        self.knowledge = Table(db, service, "knowledge", "knowledge_id")
        self.prompts = Table(db, service, "prompt", "memory_prompt_id")
        self.prompt_settings = Table(db, service, "prompt_setting", "setting_id")
        self.prompt_changes = Table(db, service, "prompt_change", "setting_log_id")
        self.generations = Table(db, service, "generation", "log_id")
        self.documents = shared.documents
        self.skills = shared.skills
        self.skill_buffers = shared.skill_buffers


class Store:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # Opened by the creating thread, then used only by the event loop's.
        self.db = sqlite3.connect(folder / "kernel.sqlite", check_same_thread=False)
        self.db.executescript(SCHEMA)
        self._shared = Shared(self.db)
        self._instances: dict[str, Instance] = {}

    def instance(self, service: str) -> Instance:
        if service not in self._instances:
            self._instances[service] = Instance(self.db, service, self._shared)
        return self._instances[service]
