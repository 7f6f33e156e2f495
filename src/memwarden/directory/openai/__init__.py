"""OpenAI's Responses and Conversations: whoever holds the project's key can name any id in it."""

from pathlib import Path

from memwarden.directory.interface import Adapter, by_name
from memwarden.directory.ledger.connection import LedgerConnection
from memwarden.directory.openai.hooks import check_references, require_item_inside
from memwarden.directory.verification import Verification
from memwarden.identity.kernel_ids import Naming

ADAPTER = Adapter(
    kinds={},
    connect=LedgerConnection,
    naming=Naming.LEDGER,
    verification=Verification(probes=Path(__file__).with_name("probes.toml")),
    hooks=by_name(check_references, require_item_inside),
)
