"""L2 scenario files and the L3 persona, which belong to a team and an agent."""

from uuid import uuid4

from .call import Call, Name
from .failure import Failure
from .scope import BLANKS, Scope, loose_scope, typed_scope
from .store import Instance, Row, created_now, pick

NOTES = "notes.md"
PERSONA = ""  # No scenario can have an empty path.
ABSENT = {"content": None, "created_at": None, "updated_at": None}
STAMPS = ("version", "created_at", "updated_at")


def append_note(db: Instance, scope: Scope, text: str) -> None:
    notes = _find(db, scope, NOTES)
    _save(db, scope, NOTES, {"content": f"{notes['content']}\n{text}" if notes else text})


def list_scenarios(call: Call, path_prefix: str = "") -> Row:
    scope = typed_scope(call)
    files = _scenarios(call.db, scope, path_prefix)
    entries = [pick(file, "path", "summary", *STAMPS) | scope.echo for file in files]
    return {"entries": entries, "total": len(entries)}


def count_scenarios(call: Call, path_prefix: str = "") -> Row:
    return {"total": len(_scenarios(call.db, loose_scope(call), path_prefix))}


def read_scenario(call: Call, path: Name) -> Row:
    return {"path": path} | _read(call, _relative(path))


def write_scenario(call: Call, path: Name, content: str) -> Row:
    scope, changes = loose_scope(call), {"content": content} | call.optional({"summary": str})
    if not _find(call.db, scope, _relative(path)):
        raise Failure(404, f"only an existing scenario can be written, and {path} is not one")
    return {"path": path} | _save(call.db, scope, path, changes)


def remove_scenario(call: Call, path: Name) -> None:
    files = _scenarios(call.db, loose_scope(call), _relative(path))
    call.db.documents.remove(file for file in files if path.endswith("/") or file["path"] == path)


def read_persona(call: Call) -> Row:
    return _read(call, PERSONA)


def write_persona(call: Call, content: str) -> Row:
    return _save(call.db, typed_scope(call), PERSONA, {"content": content.strip(BLANKS)})


def count_personas(call: Call) -> Row:
    return {"total": len(call.db.documents.find(folder=loose_scope(call).folder, path=PERSONA))}


def _find(db: Instance, scope: Scope, path: str) -> Row | None:
    return db.documents.first(folder=scope.folder, path=path)


def _read(call: Call, path: str) -> Row:
    scope = loose_scope(call)
    document = _find(call.db, scope, path)
    return pick(document, "content", *STAMPS) | scope.echo if document else ABSENT


def _save(db: Instance, scope: Scope, path: str, changes: Row) -> Row:
    # On SQLite the real kernel never advances a document's version.
    blank = {"id": str(uuid4()), "folder": scope.folder, "path": path, "version": 0}
    document = _find(db, scope, path) or blank | {"summary": "notes"} | created_now()
    return pick(db.documents.update(document, changes), "version", "updated_at") | scope.echo


def _scenarios(db: Instance, scope: Scope, prefix: str) -> list[Row]:
    if ".." in prefix.split("/"):
        # Fault: a prefix is not validated, so this is a crash rather than a 400.
        raise Failure(500, "the kernel failed", trace_id=str(uuid4()), retryable=True)
    files = db.documents.find(folder=scope.folder)
    return [file for file in files if file["path"] != PERSONA and file["path"].startswith(prefix)]


def _relative(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/") or "\\" in path or "\0" in path:
        raise Failure(400, "path: must stay inside the scenario folder")
    return path
