"""For a kernel that records no owners. The ledger has them, for the profile's `kinds`."""

from memwarden.directory.interface import Adapter
from memwarden.directory.ledger.connection import LedgerConnection, require_one_ledger
from memwarden.directory.verification import Verification
from memwarden.identity.kernel_ids import Naming

ADAPTER = Adapter(
    kinds={},
    connect=LedgerConnection,
    check_tenants=require_one_ledger,
    naming=Naming.LEDGER,
    verification=Verification(),
)
