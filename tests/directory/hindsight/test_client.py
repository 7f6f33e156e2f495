"""The official Python client, with nothing changed but its address and its key."""

import asyncio
import io
import zipfile

import pytest
from hindsight_client import Hindsight
from hindsight_client_api.exceptions import ApiException

from tests.support.hindsight.banks import new_name
from tests.support.ledger import share

pytestmark = pytest.mark.hindsight


@pytest.fixture
def drive(gateway):
    """Runs a coroutine function with a client for each of alice and bob."""
    tokens = [gateway.add_user(name)["Authorization"].split()[1] for name in ("alice", "bob")]

    async def run(act):
        clients = [Hindsight(gateway.url, api_key=token) for token in tokens]
        try:
            await act(*clients)
        finally:
            for client in clients:
                await client.aclose()

    return lambda act: asyncio.run(run(act))


async def status_of(call):
    with pytest.raises(ApiException) as raised:
        await call
    return raised.value.status


@pytest.mark.filterwarnings("ignore:POST .*/document-transfer/export is deprecated")
def test_a_banks_life(drive, gateway, server, relay):
    bank, copy = new_name("ada.l_@é: 1"), new_name()

    async def act(alice, bob):
        assert (await alice.aretain(bank, "Ada likes plum jam", document_id="notes/jam")).success
        await alice.acreate_bank(bank, reflect_mission="Know Ada")
        await alice.aupdate_bank_config(bank, retain_chunk_size=2000)
        assert (await alice.aget_bank_config(bank))["overrides"]["retain_chunk_size"] == 2000
        assert "plum jam" in (await alice.arecall(bank, "jam")).results[0].text
        assert (await alice.areflect(bank, "What does Ada like?")).text
        assert (await alice.documents.get_document(bank, "notes/jam")).bank_id == bank
        chunk = (await alice.documents.list_document_chunks(bank, "notes/jam")).items[0].chunk_id
        assert "plum jam" in (await alice.documents.get_chunk(chunk)).chunk_text
        assert [each.bank_id for each in (await alice.banks.list_banks()).banks] == [bank]
        for export in (alice.aexport_bank, alice.aexport_documents):
            with zipfile.ZipFile(io.BytesIO(await export(bank, poll_interval=0.2))) as archive:
                assert any(b"plum jam" in archive.read(name) for name in archive.namelist())

        relay.reset()
        assert await status_of(bob.arecall(bank, "jam")) == 404
        assert await status_of(bob.aretain(bank, "Ada likes nothing")) == 409
        assert relay.seen == []
        assert (await bob.banks.list_banks()).total == 0

        await alice.aclone_bank(bank, copy)
        server.settle(bank)
        share(gateway, "alice", "bank", copy, user="bob")
        assert "plum jam" in (await bob.arecall(copy, "jam")).results[0].text
        assert await status_of(bob.adelete_bank(copy)) == 403

        await alice.adelete_bank(bank)
        assert await status_of(alice.alist_memories(bank)) == 404

    drive(act)
    assert not any(each.header("authorization") for each in relay.seen)
