"""The kinds of value that a setting can have beyond TOML's own."""

import hmac
import os
import re
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import limits
from yarl import URL

_POSTGRESQL_URL = re.compile(r"\w+://(([^@/%\s]|%[0-9A-Fa-f]{2})*@)?[^@\s]*")

# Each of these would otherwise become a secret that anyone could guess, or that never matches.
_SLIPS = (
    (
        r"\$\{.*\}|\$[A-Z_][A-Z0-9_]*|%[A-Z_]+%|\{\{.*\}\}|\.\.\.",
        'is an unfilled placeholder; to read a variable, write { env = "NAME" }',
    ),
    (r"""(["']).*\1""", "must be the value alone, without quotes"),
    (r"(?i)bearer .*", "must be the token alone, without the word Bearer"),
    (r"(export )?[A-Z]+_[A-Z0-9_]+=[^=].*", "must be the value alone, without NAME="),
)


def path_from(folder: Path, text: str) -> Path:
    """Any other would get past `exists` or make it raise, and fail only once it is opened."""
    if re.search(r"[\x00-\x1f]", text):
        # As in "logs\new", where TOML reads a line break.
        raise ValueError("a path must hold no control character; write / for a backslash")
    path = folder / text
    try:
        path.stat()  # from Python 3.14 on, `exists` hides every error
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        raise ValueError(f"the path cannot be used: {error.strerror}") from None
    return path


def _require_host(host: str) -> None:
    """The resolver raises an error of its own kind for an empty or overlong label."""
    try:
        host.encode("idna")
    except UnicodeError:
        raise ValueError("the host's name is malformed") from None


class Secret:
    """A credential. It prints as stars, so no log or traceback holds it."""

    __slots__ = ("value",)

    def __init__(self, value: str) -> None:
        self.value = value

    def __repr__(self) -> str:
        return "Secret(***)"

    def matches(self, offered: str) -> bool:
        return hmac.compare_digest(self.value.encode(), offered.encode())

    @classmethod
    def read(cls, setting: Any, folder: Path) -> "Secret":
        match setting:
            case str():
                value, source = setting, "the secret"
            case {"env": str(name)} if len(setting) == 1:
                source = f"the environment variable {_unless_secret(name, name)}"
                if name not in os.environ:
                    raise ValueError(f"{source} is not set")
                value = os.environ[name]
            case {"file": str(name)} if len(setting) == 1:
                source = f"the file {_unless_secret(name, folder / name)}"
                try:
                    value = path_from(folder, name).read_text(encoding="utf-8-sig")
                except OSError as error:
                    raise ValueError(f"{source} cannot be read: {error.strerror}") from None
                except UnicodeDecodeError:
                    raise ValueError(f"{source} is not UTF-8 text") from None
            case _:
                raise ValueError('a secret is a string, { env = "NAME" } or { file = "PATH" }')
        value = value.strip()
        if not value:
            raise ValueError(f"{source} is empty")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"{source} must be one line of printable ASCII, as a header is")
        for slip, advice in _SLIPS:
            if re.fullmatch(slip, value):
                raise ValueError(f"{source} {advice}")
        return cls(value)


def _unless_secret(name: str, shown: object) -> object:
    """A template may have put the secret where its name belongs."""
    return "that it names" if re.fullmatch(r"[\w+=-]{16,}", name) and not name.isupper() else shown


class StateUrl:
    """A SQLite file, or a PostgreSQL URL, which may hold a password."""

    def __init__(self, secret: Secret, folder: Path) -> None:
        self.secret, self.file = secret, None
        if found := re.fullmatch(r"sqlite:///([^?]+)", secret.value):
            if found[1] == ":memory:":
                raise ValueError("workers and commands share the state, so it must be a file")
            self.file = path_from(folder, found[1])
        elif not secret.value.startswith(("postgresql://", "postgres://")):
            raise ValueError('expected "sqlite:///FILE" or "postgresql://USER@HOST/DATABASE"')
        elif not _POSTGRESQL_URL.fullmatch(secret.value):
            # libpq would read part of the password as a host, and quote it in its error.
            raise ValueError(
                "write a space, %, / or @ in the user or password as %20, %25, %2F, %40"
            )

    @classmethod
    def read(cls, setting: Any, folder: Path) -> "StateUrl":
        # A file's name need not be ASCII, as a secret must.
        secret = Secret(setting) if isinstance(setting, str) else Secret.read(setting, folder)
        return cls(secret, folder)

    def __str__(self) -> str:
        return str(self.file or "PostgreSQL")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Rate:
    def __init__(self, text: str) -> None:
        if not re.fullmatch(r"[1-9][0-9]{0,8}/(second|minute|hour|day)", text):
            raise ValueError(
                'expected a number for a second, minute, hour or day, as in "600/minute"'
            )
        self.item = limits.parse(text)


class Address:
    """A host and port to listen on."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Address) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.host, self.port))

    def __init__(self, text: str) -> None:
        found = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})", text)
        if not found or int(found[3]) > 65535:
            raise ValueError('expected HOST:PORT, such as "127.0.0.1:8700" or "[::1]:8700"')
        self.host, self.port = found[1] or found[2], int(found[3])
        _require_host(self.host)


class HttpUrl(str):
    def __init__(self, text: str) -> None:
        try:
            url = URL(text)
        except ValueError:
            raise ValueError("the URL has a malformed host or port") from None
        if url.scheme not in ("http", "https") or not url.host or re.search(r"\s", text):
            raise ValueError("expected a URL that starts with http:// or https://")
        if not text.isprintable():
            raise ValueError("the URL must be printable")
        _require_host(url.raw_host or "")
        if url.user or url.password or url.fragment:
            raise ValueError("the URL must hold no user, password or fragment")

    @property
    def is_loopback(self) -> bool:
        return is_loopback(urlsplit(self).hostname or "")


class KeyUrl(HttpUrl):
    """A URL that signing keys come from: whoever can answer there can be anybody."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        if not (text.startswith("https://") or self.is_loopback):
            raise ValueError("keys must come over https; plain http is for loopback only")


class Origin(str):
    """Spelt as a browser sends it."""

    def __new__(cls, text: str) -> "Origin":
        url = URL(HttpUrl(text))
        if url.path_qs != "/":
            raise ValueError('an origin has no path, as in "https://app.example"')
        return super().__new__(cls, url.origin())


class HeaderName(str):
    def __new__(cls, text: str) -> "HeaderName":
        if not re.fullmatch(r"[A-Za-z0-9_-]+", text):
            raise ValueError("expected the name of a header")
        return super().__new__(cls, text.lower())


class Network:
    def __init__(self, text: str) -> None:
        self._network = ip_network(text)
        if self._network.prefixlen == 0:
            raise ValueError("this would believe identity headers from every address")

    def __contains__(self, address: str) -> bool:
        try:
            return ip_address(address) in self._network
        except ValueError:
            return False
