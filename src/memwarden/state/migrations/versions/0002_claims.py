"""The ledger."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "claims",
        Column("kernel", Text, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("tenant", Text, nullable=False),
        Column("owner", Text, nullable=False),
        Column("filed_under", Text),
        Column("created_at", Double, nullable=False),
    )
