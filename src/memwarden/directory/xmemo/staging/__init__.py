"""Sets `memwarden verify` up in spare accounts of XMemo."""

from pathlib import Path

from memwarden.directory.staging import Staging
from memwarden.directory.xmemo.staging.stage import AccountStage

STAGING = Staging(probes=Path(__file__).with_name("probes.toml"), stage=AccountStage)
