"""Gets a tenant's two keys from TencentDB's kernel, creating the users that are missing."""

import secrets
from pathlib import Path
from typing import TypeVar

import httpx
import msgspec

from memwarden.cli.init.answers import ADMIN_KEY, API_KEY, LOOKUP_KEY, Answers, Keys, ask_secret
from memwarden.cli.init.files import AdminKeyFile
from memwarden.config.values import Secret
from memwarden.directory.tencentdb.api import USER_KEY_HEADER, Envelope
from memwarden.directory.tencentdb.records import SYSTEM_ADMIN, Verification

T = TypeVar("T")

LOOKUP_USER = "memwarden-lookup"
_TIMEOUT = 20


class KernelError(Exception):
    """One line, which holds no secret."""


class _Refused(KernelError):
    """The kernel has said that it did nothing."""

    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


class _Admin(msgspec.Struct):
    user_key: str


class _Created(msgspec.Struct):
    default_user_key: str


class Kernel:
    def __init__(self, answers: Answers) -> None:
        self._url = answers.kernel_url
        # A kernel with no API key still wants some bearer.
        bearer = answers.api_key.value if answers.api_key else "memwarden"
        self._headers = {
            "authorization": f"Bearer {bearer}",
            "x-tdai-service-id": answers.service_id,
        }

    def type_of_user(self, key: Secret) -> str | None:
        holder = self._call("meta/auth/verify", Verification, user_key=key.value).holder
        return holder.user_type if holder else None

    def create_admin(self, key: Secret) -> Secret:
        route = "internal/meta/user/init-admin"
        return self._key(self._call(route, _Admin, username="admin", user_key=key.value).user_key)

    def create_lookup_user(self, admin: Secret) -> Secret:
        created = self._call("meta/user/create", _Created, admin, username=LOOKUP_USER)
        return self._key(created.default_user_key)

    def _call(self, route: str, shape: type[T], key: Secret | None = None, **fields: str) -> T:
        try:
            response = httpx.post(
                f"{self._url}/v3/{route}",
                json=fields,
                headers=self._headers | ({USER_KEY_HEADER: key.value} if key else {}),
                timeout=_TIMEOUT,
                trust_env=False,
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The text of the other errors may quote the reply.
            cause = error if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise KernelError(f"no kernel answers at {self._url}: {cause}") from None
        try:
            envelope = msgspec.json.decode(response.content, type=Envelope)
            if envelope.code != 0:
                raise self._error_for(route, envelope)
            return msgspec.convert(envelope.data, shape)
        except ValueError:
            raise KernelError(
                f"{self._url} answered {response.status_code}, and not as TencentDB's kernel does"
            ) from None

    def _error_for(self, route: str, envelope: Envelope) -> KernelError:
        name, message = envelope.error_name, envelope.describe_error(route)
        if envelope.code == 401:
            message += f"; set {API_KEY} to its TDAI_GATEWAY_API_KEY"
        return _Refused(message, name) if 400 <= envelope.code < 500 else KernelError(message)

    def _key(self, value: str) -> Secret:
        try:
            return Secret.read(value, Path())
        except ValueError:
            raise KernelError(f"{self._url} gave a key that cannot be used") from None


def obtain_keys(kernel: Kernel, answers: Answers, key_file: AdminKeyFile) -> Keys:
    """A key that was given says that the service id is in use, so then no admin is created."""
    admin, lookup = answers.admin_key, answers.lookup_key
    if not (admin or lookup):
        if admin := _create_first_admin(kernel, key_file):
            return Keys(kernel.create_lookup_user(admin), admin, was_empty=True)
        admin = ask_secret("The service id has users. Its admin key, or Enter for a lookup key")
        lookup = None if admin else ask_secret("The key of an ordinary user in no team")
    if admin:
        _check_key(kernel, answers, admin, "admin")
    if lookup:
        _check_key(kernel, answers, lookup, "lookup")
        return Keys(lookup, admin)
    if admin:
        return Keys(kernel.create_lookup_user(admin), admin)
    raise KernelError(
        f"the service id {answers.service_id} already has users; set {ADMIN_KEY} to its admin's "
        f"key, or {LOOKUP_KEY} to that of an ordinary user in no team"
    )


def _create_first_admin(kernel: Kernel, key_file: AdminKeyFile) -> Secret | None:
    """The key of a new admin, or None if the service id has users."""
    # A service id gets one admin, once. So the key is chosen here, and is on disk before the
    # kernel hears of it: not even a lost reply can then lock the operator out.
    key = Secret(f"sk-mem-{secrets.token_urlsafe(24)}")
    kernel.type_of_user(Secret("memwarden-probe"))  # harmless, and fails if this is no kernel
    key_file.keep(key)
    try:
        issued = kernel.create_admin(key)
    except _Refused as refusal:
        key_file.discard()
        if refusal.name == "already_initialized":
            return None
        raise
    if not key.matches(issued.value):
        key_file.keep(issued)
    return issued


def _check_key(kernel: Kernel, answers: Answers, key: Secret, kind: str) -> None:
    user_type = kernel.type_of_user(key)
    if user_type is None:
        raise KernelError(f"the {kind} key is nobody's in the service id {answers.service_id}")
    if (user_type == SYSTEM_ADMIN) != (kind == "admin"):
        whose = "the system admin's" if user_type == SYSTEM_ADMIN else "an ordinary user's"
        raise KernelError(f"the {kind} key must not be {whose}")
