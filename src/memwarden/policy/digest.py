"""The permission hash, and the digest that it and the cache key are made with."""

from collections.abc import Sequence
from hashlib import blake2b

from msgspec import msgpack

from memwarden.policy.model import Actor, Resource


def digest(*parts: object) -> bytes:
    """MessagePack tags each part with its type and length, so no two inputs share an encoding."""
    return blake2b(msgpack.encode(parts), digest_size=24).digest()


def permission_hash(
    policy_version: object, resources: Sequence[Resource], viewer: Actor | None
) -> bytes:
    """Covers all that shapes a filtered reply besides the request itself.

    `viewer` is None only where the reply is provably the same for everyone allowed to ask.
    """
    return digest(policy_version, resources, viewer)
