"""Gets a tenant's two keys from TencentDB's kernel, creating the users that are missing."""

import secrets

from memwarden.cli.init.answers import ADMIN_KEY, API_KEY, LOOKUP_KEY, Answers, Keys, ask_secret
from memwarden.cli.init.files import AdminKeyFile
from memwarden.config.values import Secret
from memwarden.directory.tencentdb.records import SYSTEM_ADMIN
from memwarden.directory.tencentdb.setup import SetupApi, SetupError, SetupRefused


def obtain_keys(answers: Answers, key_file: AdminKeyFile) -> Keys:
    """A key that was given says that the service id is in use, so then no admin is created."""
    kernel = SetupApi(answers.kernel_url, answers.service_id, answers.api_key, API_KEY)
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
    raise SetupError(
        f"the service id {answers.service_id} already has users; set {ADMIN_KEY} to its admin's "
        f"key, or {LOOKUP_KEY} to that of an ordinary user in no team"
    )


def _create_first_admin(kernel: SetupApi, key_file: AdminKeyFile) -> Secret | None:
    """The key of a new admin, or None if the service id has users."""
    # A service id gets one admin, once. So the key is chosen here, and is on disk before the
    # kernel hears of it: not even a lost reply can then lock the operator out.
    key = Secret(f"sk-mem-{secrets.token_urlsafe(24)}")
    kernel.type_of_user(Secret("memwarden-probe"))  # harmless, and fails if this is no kernel
    key_file.keep(key)
    try:
        issued = kernel.create_admin(key)
    except SetupRefused as refusal:
        key_file.discard()
        if refusal.name == "already_initialized":
            return None
        raise
    if not key.matches(issued.value):
        key_file.keep(issued)
    return issued


def _check_key(kernel: SetupApi, answers: Answers, key: Secret, kind: str) -> None:
    user_type = kernel.type_of_user(key)
    if user_type is None:
        raise SetupError(f"the {kind} key is nobody's in the service id {answers.service_id}")
    if (user_type == SYSTEM_ADMIN) != (kind == "admin"):
        whose = "the system admin's" if user_type == SYSTEM_ADMIN else "an ordinary user's"
        raise SetupError(f"the {kind} key must not be {whose}")
