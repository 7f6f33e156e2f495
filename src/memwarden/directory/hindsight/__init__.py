"""Hindsight: everything lies in a bank, whose name a client chooses and nobody owns."""

from pathlib import Path

from memwarden.directory.hindsight.banks import BankConnection
from memwarden.directory.hindsight.hooks import download_export, guard_settings
from memwarden.directory.interface import Adapter, by_name
from memwarden.directory.ledger.connection import require_one_ledger
from memwarden.directory.verification import Verification
from memwarden.identity.kernel_ids import Naming

ADAPTER = Adapter(
    kinds={},
    connect=BankConnection,
    check_tenants=require_one_ledger,
    naming=Naming.LEDGER,
    verification=Verification(probes=Path(__file__).with_name("probes.toml")),
    hooks=by_name(download_export, guard_settings),
)
