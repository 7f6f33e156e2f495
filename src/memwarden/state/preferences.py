"""What a user has chosen for themselves in one tenant."""

from sqlalchemy import Connection, delete, insert, select

from memwarden.state.schema import preferences


def redacts_contacts(db: Connection, tenant: str, user: str) -> bool:
    return bool(
        db.scalar(select(preferences.c.auto_redact_pii).filter_by(tenant=tenant, owner=user))
    )


def set_redacts_contacts(db: Connection, tenant: str, user: str, wish: bool) -> None:
    db.execute(delete(preferences).filter_by(tenant=tenant, owner=user))
    db.execute(insert(preferences), {"tenant": tenant, "owner": user, "auto_redact_pii": wish})
