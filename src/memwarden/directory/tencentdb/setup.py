"""Creates a service id's admin and lookup user, before there are any settings to run with."""

from pathlib import Path
from typing import TypeVar

import httpx
import msgspec

from memwarden.config.values import Secret
from memwarden.directory.tencentdb.api import USER_KEY_HEADER, Envelope
from memwarden.directory.tencentdb.records import Verification

T = TypeVar("T")

LOOKUP_USER = "memwarden-lookup"
_TIMEOUT = 20


class SetupError(Exception):
    """One line, which holds no secret."""


class SetupRefused(SetupError):
    """The kernel has said that it did nothing."""

    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


class _Admin(msgspec.Struct):
    user_key: str


class _Created(msgspec.Struct):
    default_user_key: str


class SetupApi:
    def __init__(self, url: str, service_id: str, api_key: Secret | None, key_name: str) -> None:
        """`key_name` is what to tell the operator to set, if the kernel rejects `api_key`."""
        self._url, self._key_name = url, key_name
        # A kernel with no API key still wants some bearer.
        bearer = api_key.value if api_key else "memwarden"
        self._headers = {
            "authorization": f"Bearer {bearer}",
            "x-tdai-service-id": service_id,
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
            raise SetupError(f"no kernel answers at {self._url}: {cause}") from None
        try:
            envelope = msgspec.json.decode(response.content, type=Envelope)
            if envelope.code != 0:
                raise self._error_for(route, envelope)
            return msgspec.convert(envelope.data, shape)
        except ValueError:
            raise SetupError(
                f"{self._url} answered {response.status_code}, and not as TencentDB's kernel does"
            ) from None

    def _error_for(self, route: str, envelope: Envelope) -> SetupError:
        name, message = envelope.error_name, envelope.describe_error(route)
        if envelope.code == 401:
            message += f"; set {self._key_name} to its TDAI_GATEWAY_API_KEY"
        return SetupRefused(message, name) if 400 <= envelope.code < 500 else SetupError(message)

    def _key(self, value: str) -> Secret:
        try:
            return Secret.read(value, Path())
        except ValueError:
            raise SetupError(f"{self._url} gave a key that cannot be used") from None
