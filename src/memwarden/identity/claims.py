"""Who a token's claims say its holder is, once its signature has been verified."""

import logging
from typing import Any

from memwarden.config.sso import Claim, JwtAuth
from memwarden.identity.caller import Caller
from memwarden.identity.grants import Granter, matching
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import MISSING, dig
from memwarden.wire.http import is_id

log = logging.getLogger(__name__)

Claims = dict[str, Any]

MACHINES = "service:"  # starts the realm of a service account

_OVERAGE = "the issuer left the groups out of the token, as it does when there are too many"


class ClaimReader:
    def __init__(self, source: JwtAuth) -> None:
        self._source = source
        self._granter = Granter(
            source, f"the claim {source.tenant_claim!r} is absent, or not one or more strings"
        )

    def caller(self, claims: Claims) -> Caller:
        source = self._source
        self._check_purpose(claims)
        realm, user = self._identity(claims)

        grants = matching(source.roles, _names(claims, source.roles_claim))
        overage = bool(source.groups) and _groups_left_out(claims, source.groups_claim)
        if not overage:
            grants += matching(source.groups, _names(claims, source.groups_claim))
        named = _names(claims, source.tenant_claim) if source.tenant_claim else None
        tenants, cause = self._granter.tenants(named, grants)
        if overage:
            log.warning("%s: nothing is granted by group: %s", source.issuer, _OVERAGE)
            cause = cause and f"{cause}; {_OVERAGE}"
        # Even a bearer may have been made from a cookie, as oauth2-proxy makes one.
        return Caller(
            "jwt", realm, user, tenants, cause, ambient=True, require_channel=source.require_channel
        )

    def _check_purpose(self, claims: Claims) -> None:
        source = self._source
        audiences = _names(claims, source.audience_claim)
        if not audiences:
            raise invalid_token(f"it names no audience in the claim {source.audience_claim!r}")
        if set(audiences).isdisjoint(source.audiences):
            raise invalid_token("it is meant for another audience")
        for name, required in source.required_claims.items():
            value = claims.get(name)
            if type(value) is not type(required) or value != required:
                raise invalid_token(f"the claim {name!r} is not what required_claims asks for")

    def _identity(self, claims: Claims) -> tuple[str, str]:
        source = self._source
        realm, id_claim = source.realm_name, source.user_claim
        if source.person_claim and _value(claims, source.person_claim) in (MISSING, None, ""):
            if source.service_claim is None:
                raise invalid_token(f"it lacks {source.person_claim!r}, so it is not a person's")
            # No configured realm holds a colon, so no person is ever in this one.
            realm, id_claim = MACHINES + realm, source.service_claim
        user = _id(claims, id_claim)
        if source.user_prefix_claim:
            prefix = _id(claims, source.user_prefix_claim)
            user = f"{prefix}:{user}"
            if ":" in prefix or not is_id(user):
                raise invalid_token(f"the claim {source.user_prefix_claim!r} cannot prefix an id")
        return realm, user


def invalid_token(cause: str) -> Refusal:
    return Refusal(Reason.BAD_CREDENTIAL, f"the token is not valid: {cause}")


def _value(claims: Claims, claim: Claim) -> Any:
    return dig(claims, (claim,) if isinstance(claim, str) else claim)


def _id(claims: Claims, claim: Claim) -> str:
    value: str = _value(claims, claim)
    if not is_id(value):
        raise invalid_token(f"the claim {claim!r} is absent, or is not one id as a string")
    return value


def _names(claims: Claims, claim: Claim | None) -> list[str]:
    """A string is one name, spaces and commas included. Any other shape names nothing."""
    value = _value(claims, claim) if claim else []
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        return []
    return list(filter(is_id, values))


def _groups_left_out(claims: Claims, claim: Claim | None) -> bool:
    """Such a token gives an address to fetch them from, which is not ours to call."""
    elsewhere = claims.get("_claim_names")
    name = claim[0] if isinstance(claim, tuple) else claim
    return "hasgroups" in claims or (isinstance(elsewhere, dict) and name in elsewhere)
