"""The files that come with a skill."""

import base64
import io
import mimetypes
import re
from typing import Annotated, Literal, NotRequired, TypedDict
from zipfile import ZIP_DEFLATED, ZipFile

from msgspec import Meta

from .call import Call, Name
from .skill_store import (
    Version,
    add_version,
    ensure_skill_asset,
    readable,
    skill_error,
    summary,
    utf8,
    writable,
)
from .store import Row, omit, pick

Encoding = Literal["utf-8", "base64"]


class File(TypedDict):
    path: Annotated[str, Meta(min_length=1, max_length=512)]
    content: str
    encoding: Encoding
    mime_type: NotRequired[str]
    is_executable: NotRequired[bool]


def stored(files: list[File]) -> Row:
    return {file["path"]: _file_row(file) for file in files}


def manifest(skill: Row) -> list[Row]:
    return [omit(file, "base64") for file in skill["files"].values()]


def write_files(
    call: Call,
    skill_id: Name,
    expected_version: Version,
    files: Annotated[list[File], Meta(min_length=1, max_length=100)],
) -> Row:
    head = writable(call, skill_id, expected_version)
    return summary(add_version(call, head, files=head["files"] | stored(files)))


def remove_files(
    call: Call,
    skill_id: Name,
    expected_version: Version,
    paths: Annotated[list[Name], Meta(min_length=1, max_length=100)],
) -> Row:
    head = writable(call, skill_id, expected_version)
    kept = omit(head["files"], *paths)
    return summary(head if kept == head["files"] else add_version(call, head, files=kept))


def read_file(
    call: Call,
    skill_id: Name,
    path: Name,
    version: Version | None = None,
    encoding: Encoding = "utf-8",
) -> Row:
    skill = readable(call, skill_id, version)
    if not (file := skill["files"].get(path)):
        raise skill_error("SKILL_NOT_FOUND", f"this version has no file {path}")
    ensure_skill_asset(call.db, skill)
    content = file["base64"]
    if encoding == "utf-8":
        content = base64.b64decode(content).decode(errors="replace")
    # Fault: neither this reply nor an export says whose skill it is.
    reply = {"content": content, "encoding": encoding, "version": skill["version"]}
    return pick(file, "path", "size_bytes", "mime_type") | reply


def export_skill(
    call: Call, skill_id: Name, version: Version | None = None, format: Literal["zip"] = "zip"
) -> Row:
    skill = readable(call, skill_id, version)
    name, packed = skill["name"], io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        archive.writestr(f"{name}/SKILL.md", utf8(skill["content"]))
        for path, file in skill["files"].items():
            archive.writestr(f"{name}/{utf8(path).decode()}", base64.b64decode(file["base64"]))
    return pick(skill, "name", "version") | {
        "zip_base64": base64.b64encode(packed.getvalue()).decode(),
        "filename": f"{name}.{format}",
        "file_count": len(skill["files"]),
        "total_bytes": len(packed.getvalue()),
        "warnings": [],
    }


def _file_row(file: File) -> Row:
    path, raw = file["path"], utf8(file["content"])
    if path[0] in "/\\" or "\0" in path or ".." in re.split(r"[/\\]", path):
        raise skill_error("INVALID_PATH", "a file stays inside its skill")
    if file["encoding"] == "base64":
        # Node decodes what it can and never refuses.
        digits = re.sub(rb"[^A-Za-z0-9+/]", b"", raw.replace(b"-", b"+").replace(b"_", b"/"))
        raw = base64.b64decode((digits[:-1] if len(digits) % 4 == 1 else digits) + b"==")
    guessed = mimetypes.guess_type(path)[0] or "application/octet-stream"
    return {
        "path": path,
        "size_bytes": len(raw),
        "mime_type": file.get("mime_type", guessed),
        "is_executable": file.get("is_executable", False),
        "base64": base64.b64encode(raw).decode(),
    }
