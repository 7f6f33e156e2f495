"""Reads a TOML file into typed structures. Settings and profiles both come this way."""

import re
import tomllib
import unicodedata
from collections.abc import Callable
from difflib import get_close_matches
from enum import EnumType
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from memwarden.config.lines import join, line_of

T = TypeVar("T")
Hook = Callable[[type, Any], Any]

_TOML_WORDS = {
    "str": "a string",
    "int": "an integer",
    "float": "a number",
    "bool": "true or false",
    "object": "a table",
    "array": "an array",
}


class ConfigError(Exception):
    """A mistake in a settings file or a profile. It never quotes a secret."""

    def __init__(self, file: Path, key: str, cause: str, line: int | None = None) -> None:
        self.file, self.key, self.cause = file, key, cause
        self.line = line or _line_in(file, key)
        self.place = f"{file}:{self.line}" if self.line else str(file)
        super().__init__(": ".join(part for part in (self.place, key, cause) if part))


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A TOML table in which an unknown key is a mistake."""


class Invalid(Exception):
    """A cause and its key, from code that does not know which file it is checking."""

    def __init__(self, key: str, cause: str) -> None:
        self.key, self.cause = key, cause


def read_toml(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise ConfigError(file, "", f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(file, "", "is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise ConfigError(file, "", "is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise _not_toml(file, text, error) from None


def convert(value: Any, shape: type[T], key: str = "", hook: Hook | None = None) -> T:
    """Raises `Invalid` with the full key of the first mistake."""
    try:
        return msgspec.convert(value, shape, dec_hook=hook)
    except msgspec.ValidationError as error:
        _blame_part(value, shape, key, hook)
        raise Invalid(key, _cause(str(error), shape) + _advice(value, shape, key)) from None


def _line_in(file: Path, key: str) -> int | None:
    """None for a pipe, which cannot be read twice, and for a file that has been broken since."""
    try:
        return line_of(file.read_text("utf-8-sig"), key) if key and file.is_file() else None
    except (OSError, ValueError):
        return None


def _not_toml(file: Path, text: str, error: tomllib.TOMLDecodeError) -> ConfigError:
    cause = f"is not valid TOML: {error}"
    place = re.search(r"line (\d+), column (\d+)\)$", cause)
    if place is None:
        return ConfigError(file, "", cause, text.rstrip().count("\n") + 1)
    line, column = map(int, place.groups())
    # A pasted no-break space or curly quote looks right, so its place alone is no help.
    if not (found := text.split("\n")[line - 1][column - 1 : column]).isascii():
        cause += f", which is a {unicodedata.name(found, 'control character')}"
    elif found == "`":
        cause += "; remove the ``` lines that were pasted with it"
    return ConfigError(file, "", cause, line)


def _blame_part(value: Any, shape: Any, key: str, hook: Hook | None) -> None:
    """Descends to the faulty part, because msgspec's own path leaves out the names of entries."""
    for option in _options(shape):
        if isinstance(value, list) and get_origin(option) is tuple:
            for index, element in enumerate(value):
                convert(element, get_args(option)[0], f"{key}[{index}]", hook)
        elif isinstance(value, dict) and get_origin(option) is dict:
            for name, entry in value.items():
                convert(entry, get_args(option)[1], join(key, name), hook)
        elif isinstance(value, dict) and isinstance(option, msgspec.StructMeta):
            _blame_field(value, option, key, hook)


def _cause(message: str, shape: Any) -> str:
    rules = (each.description for each in _options(shape) if isinstance(each, msgspec.Meta))
    if "matching regex" in message and (rule := next(filter(None, rules), None)):
        return f"expected {rule}"
    return "must not be empty" if message.endswith("length >= 1") else _in_toml_words(message)


def _advice(value: Any, shape: Any, key: str) -> str:
    for option in _options(shape):
        if get_origin(option) is Literal:
            return f"; choose from {', '.join(get_args(option))}"
        if isinstance(option, EnumType):
            return f"; choose from {', '.join(option)}"
        holds_tables = get_origin(option) is tuple and any(
            isinstance(each, msgspec.StructMeta) for each in _options(get_args(option)[0])
        )
        if holds_tables and isinstance(value, dict):
            header = re.sub(r"\[\d+\]", "", key)
            return f"; start each with [[{header}]]"
    return ""


def _options(shape: Any) -> list[Any]:
    """The plain types within a union or an annotation, and their bounds."""
    if get_origin(shape) in (None, dict, tuple, Literal):
        return [shape]
    return [option for member in get_args(shape) for option in _options(member)]


def _blame_field(table: dict[str, Any], shape: Any, key: str, hook: Hook | None) -> None:
    fields = {field.encode_name: field for field in msgspec.structs.fields(shape)}
    for name, entry in table.items():
        if name not in fields:
            close = get_close_matches(name.strip().lower(), fields, n=1)
            hint = f"did you mean {close[0]}?" if close else f"known here: {', '.join(fields)}"
            raise Invalid(join(key, name), f"unknown key; {hint}")
        convert(entry, fields[name].type, join(key, name), hook)
    for name, field in fields.items():
        if field.required and name not in table:
            raise Invalid(join(key, name), "is required")


def _in_toml_words(message: str) -> str:
    def reword(quoted: re.Match[str]) -> str:
        names = [name for name in quoted[1].split(" | ") if name != "null"]
        return " or ".join(_TOML_WORDS.get(name, name) for name in names)

    return re.sub(r"`([^`]+)`", reword, message[0].lower() + message[1:])
