"""Who is in a channel, and which channel a message was first seen in."""

from sqlalchemy import Connection, insert, select, tuple_

from memwarden.state.people import aliases
from memwarden.state.schema import channel_members, messages

_MEMBER = tuple_(channel_members.c.realm, channel_members.c.subject)


def find_members(connection: Connection, tenant: str, channel: str) -> list[tuple[str, str]]:
    """The realm and subject of each."""
    found = select(*channel_members.c["realm", "subject"]).filter_by(tenant=tenant, channel=channel)
    return sorted((realm, subject) for realm, subject in connection.execute(found))


def find_channels(connection: Connection, tenant: str, realm: str, subject: str) -> tuple[str, ...]:
    """Those that this person is in, under any of their linked identities."""
    found = select(channel_members.c.channel).where(
        channel_members.c.tenant == tenant, _MEMBER.in_(aliases(connection, realm, subject))
    )
    return tuple(sorted(set(connection.scalars(found))))


def channel_of_message(connection: Connection, tenant: str, id: str) -> str | None:
    return connection.scalars(select(messages.c.channel).filter_by(tenant=tenant, id=id)).first()


def bind_message(connection: Connection, tenant: str, id: str, channel: str) -> str:
    """The channel that it belongs to afterwards."""
    if earlier := channel_of_message(connection, tenant, id):
        return earlier
    connection.execute(insert(messages), {"tenant": tenant, "id": id, "channel": channel})
    return channel
