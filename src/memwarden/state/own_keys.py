"""Keys that the gateway makes for itself, and that all its workers must agree on."""

import secrets

from sqlalchemy import Connection, insert, select

from memwarden.state.schema import own_keys


def own_key(db: Connection, name: str) -> bytes:
    """Must run where writers take turns."""
    key = db.scalar(select(own_keys.c.value).filter_by(name=name))
    if key is None:
        db.execute(insert(own_keys), {"name": name, "value": (key := secrets.token_bytes(32))})
    return bytes(key)
