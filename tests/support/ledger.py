"""Shares, channels and adoptions, for tests of a kernel whose owners are in the ledger."""

from memwarden.identity.kernel_ids import in_one_space
from memwarden.state.entries import Entries, Entry
from tests.support.state import connected


def share(gateway, who, kind, id, verb="share", **grantee):
    response = gateway.post(who, f"/memwarden/resources/{kind}/{id}/{verb}", grantee)
    assert response.status_code == 200, response.text


def unshare(gateway, who, kind, id):
    share(gateway, who, kind, id, "unshare")


def set_members(gateway, channel, *members):
    gateway.root(f"tenants/acme/channels/{channel}", "PUT", members=members)


def adopt(gateway, kind, id, owner, kernel="openai"):
    """Writes to the state that a gateway has by default."""
    with connected(f"sqlite:///{gateway.audit_file.with_name('memwarden.db')}") as db:
        Entries(db, kernel).add(Entry(kind, id, "acme", in_one_space("acme", "main", owner)))
    return id
