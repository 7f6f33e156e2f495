"""Shares, channels, promotions, idempotent attempts and locks."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, LargeBinary, Text, false

revision = "0003"
down_revision = "0002"


def _keys(*names: str) -> list[Column[str]]:
    return [Column(name, Text, primary_key=True) for name in names]


def _required(*names: str) -> list[Column[str]]:
    return [Column(name, Text, nullable=False) for name in names]


def upgrade() -> None:
    for name in ("require_channel", "manage_channels"):
        op.add_column("tokens", Column(name, Boolean, nullable=False, server_default=false()))
    op.add_column("claims", Column("channel", Text))
    op.add_column("claims", Column("state", Text, nullable=False, server_default="held"))
    op.add_column("claims", Column("paused", Boolean, nullable=False, server_default=false()))
    op.add_column("claims", Column("version", BigInteger, nullable=False, server_default="1"))
    op.create_index("claims_by_owner", "claims", ["tenant", "owner", "kind"])
    op.create_index("claims_by_channel", "claims", ["tenant", "channel", "kind"])
    op.create_index("claims_by_state", "claims", ["tenant", "state", "kind"])
    op.create_table(
        "shares",
        *_keys("kernel", "kind", "id", "grantee"),
        *_required("tenant"),
        Column("until", Double),
        Index("shares_by_grantee", "tenant", "grantee"),
    )
    op.create_table(
        "channels", *_keys("tenant", "channel"), Column("version", BigInteger, nullable=False)
    )
    op.create_table(
        "channel_members",
        *_keys("tenant", "channel", "realm", "subject"),
        Index("channels_by_member", "tenant", "realm", "subject"),
    )
    op.create_table("messages", *_keys("tenant", "id"), *_required("channel"))
    op.create_table(
        "promotions",
        *_keys("id"),
        *_required("tenant", "scope", "author", "realm", "subject", "route", "status"),
        *(Column(name, Text) for name in ("channel", "thread", "message_id", "decided_by")),
        Column("request", LargeBinary),
        Column("created_at", Double, nullable=False),
        Column("decided_at", Double),
        Index("promotions_by_status", "tenant", "status"),
    )
    op.create_table(
        "attempts",
        *_keys("tenant", "author", "key"),
        Column("fingerprint", LargeBinary, nullable=False),
        Column("created_at", Double, nullable=False, index=True),
        Column("running_until", Double, nullable=False),
        Column("outcome", LargeBinary),
    )
    op.create_table(
        "preferences", *_keys("tenant", "owner"), Column("auto_redact_pii", Boolean, nullable=False)
    )
    op.create_table("own_keys", *_keys("name"), Column("value", LargeBinary, nullable=False))
    op.create_table("locks", *_keys("name"), Column("until", Double, nullable=False))
    op.create_table(
        "bookmarks",
        *_keys("kernel", "owner", "name"),
        *_required("value"),
        Column("set_at", Double, nullable=False),
    )
    op.create_table("envelopes", *_keys("kernel", "tenant", "owner", "id"), *_required("fields"))
