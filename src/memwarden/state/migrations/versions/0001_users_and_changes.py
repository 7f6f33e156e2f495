"""Users, identities, memberships, tokens, and the clock of changes."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Text, UniqueConstraint

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.bulk_insert(
        op.create_table("clock", Column("tick", BigInteger, nullable=False)), [{"tick": 0}]
    )
    op.create_table(
        "changes",
        Column("scope", Text, primary_key=True),
        Column("tick", BigInteger, nullable=False, index=True),
        Column("unsettled_until", Double, nullable=False),
    )
    op.create_table(
        "users",
        Column("username", Text, primary_key=True),
        Column("realm", Text, nullable=False),
        Column("name", Text),
        Column("email", Text),
        Column("created_at", Double, nullable=False),
        Column("suspended_at", Double),
    )
    op.create_table(
        "identities",
        Column("realm", Text, primary_key=True),
        Column("subject", Text, primary_key=True),
        Column("username", Text, ForeignKey("users.username"), nullable=False, index=True),
    )
    op.create_table(
        "memberships",
        Column("username", Text, ForeignKey("users.username"), primary_key=True),
        Column("tenant", Text, primary_key=True),
        Column("roles", Text, nullable=False),
        Column("active", Boolean, nullable=False),
        Column("kernel_user", Text, nullable=False),
        Column("linked", Boolean, nullable=False),
        UniqueConstraint("tenant", "kernel_user", name="one_user_per_kernel_user"),
    )
    op.create_table(
        "tokens",
        Column("hash", Text, primary_key=True),
        Column("pepper_id", Text, nullable=False),
        Column("username", Text, ForeignKey("users.username"), nullable=False),
        Column("label", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("lifetime", Double),
        Column("expired_at", Double),
        Column("read_only", Boolean, nullable=False),
        Column("agent", Text),
        Column("tenant", Text),
        UniqueConstraint("username", "label", name="one_token_per_label"),
    )
