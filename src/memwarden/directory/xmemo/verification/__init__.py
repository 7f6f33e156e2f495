"""Sets `memwarden verify` up in spare accounts of XMemo."""

from pathlib import Path

from memwarden.directory.verification import Verification
from memwarden.directory.xmemo.verification.fixture import AccountFixture

VERIFICATION = Verification(probes=Path(__file__).with_name("probes.toml"), fixture=AccountFixture)
