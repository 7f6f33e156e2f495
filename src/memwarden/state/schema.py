"""The tables as this release has them. A change here needs a migration and a new `REVISION`."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

REVISION = "0003"

# Times are seconds since the epoch.
metadata = MetaData()

# One row. Every write transaction starts by advancing it, so writers take turns, and ticks become
# visible in order.
clock = Table("clock", metadata, Column("tick", BigInteger, nullable=False))

changes = Table(
    "changes",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("tick", BigInteger, nullable=False, index=True),
    Column("unsettled_until", Double, nullable=False),
)

users = Table(
    "users",
    metadata,
    Column("username", Text, primary_key=True),
    Column("realm", Text, nullable=False),
    Column("name", Text),
    Column("email", Text),
    Column("created_at", Double, nullable=False),
    Column("suspended_at", Double),
)


def _username(*, primary_key: bool = False, index: bool = False) -> Column[str]:
    key = ForeignKey("users.username")
    return Column("username", Text, key, nullable=False, primary_key=primary_key, index=index)


# A user's own realm and username are a row here too, so no link can take them.
identities = Table(
    "identities",
    metadata,
    Column("realm", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    _username(index=True),
)

memberships = Table(
    "memberships",
    metadata,
    _username(primary_key=True),
    Column("tenant", Text, primary_key=True),
    Column("roles", Text, nullable=False),  # separated by spaces
    Column("active", Boolean, nullable=False),
    # The linked id, or else the one that the user's own identity gives in a kernel with users.
    Column("kernel_user", Text, nullable=False),
    Column("linked", Boolean, nullable=False),
    UniqueConstraint("tenant", "kernel_user", name="one_user_per_kernel_user"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("pepper_id", Text, nullable=False),
    _username(),
    Column("label", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("lifetime", Double),
    Column("expired_at", Double),
    Column("read_only", Boolean, nullable=False),
    Column("agent", Text),
    Column("tenant", Text),
    Column("require_channel", Boolean, nullable=False, server_default=false()),
    Column("manage_channels", Boolean, nullable=False, server_default=false()),
    UniqueConstraint("username", "label", name="one_token_per_label"),
)

# One row for an id across all tenants, because some kernels have one space of ids for them all.
claims = Table(
    "claims",
    metadata,
    Column("kernel", Text, primary_key=True),  # the upstream's name
    Column("kind", Text, primary_key=True),
    Column("id", Text, primary_key=True),  # a JSON array of its parts
    Column("tenant", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("filed_under", Text),
    Column("created_at", Double, nullable=False),
    Column("channel", Text),
    Column("state", Text, nullable=False, server_default="held"),
    Column("paused", Boolean, nullable=False, server_default=false()),
    Column("version", BigInteger, nullable=False, server_default="1"),
    Index("claims_by_owner", "tenant", "owner", "kind"),
    Index("claims_by_channel", "tenant", "channel", "kind"),
    Index("claims_by_state", "tenant", "state", "kind"),
)

shares = Table(
    "shares",
    metadata,
    Column("kernel", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("grantee", Text, primary_key=True),  # user:ID, role:NAME, channel:NAME or tenant
    Column("tenant", Text, nullable=False),
    Column("until", Double),
    Index("shares_by_grantee", "tenant", "grantee"),
)

channels = Table(
    "channels",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
)

# A member need not be a stored user, so they are named as a credential would name them.
channel_members = Table(
    "channel_members",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("realm", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Index("channels_by_member", "tenant", "realm", "subject"),
)

messages = Table(
    "messages",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("channel", Text, nullable=False),
)

promotions = Table(
    "promotions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("author", Text, nullable=False),  # their id in the kernel
    Column("realm", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("channel", Text),
    Column("thread", Text),
    Column("message_id", Text),
    Column("route", Text, nullable=False),
    Column("request", LargeBinary),  # only while it is pending
    Column("status", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("decided_by", Text),
    Column("decided_at", Double),
    Index("promotions_by_status", "tenant", "status"),
)

attempts = Table(
    "attempts",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("author", Text, primary_key=True),
    Column("key", Text, primary_key=True),  # a digest of the client's Idempotency-Key
    Column("fingerprint", LargeBinary, nullable=False),
    Column("created_at", Double, nullable=False, index=True),
    Column("running_until", Double, nullable=False),
    Column("outcome", LargeBinary),
)

preferences = Table(
    "preferences",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("owner", Text, primary_key=True),  # their id in the kernel
    Column("auto_redact_pii", Boolean, nullable=False),
)

own_keys = Table(
    "own_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

locks = Table(
    "locks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("until", Double, nullable=False),
)

bookmarks = Table(
    "bookmarks",
    metadata,
    Column("kernel", Text, primary_key=True),
    Column("owner", Text, primary_key=True),  # their id in the kernel
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("set_at", Double, nullable=False),
)

envelopes = Table(
    "envelopes",
    metadata,
    Column("kernel", Text, primary_key=True),
    Column("tenant", Text, primary_key=True),
    Column("owner", Text, primary_key=True),  # their id in the kernel, or empty for everyone
    Column("id", Text, primary_key=True),
    Column("fields", Text, nullable=False),  # a JSON object
)
