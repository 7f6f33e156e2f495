"""Sets `memwarden verify` up on ai-memory, in both of its layouts."""

from pathlib import Path

from memwarden.directory.ai_memory.staging.stage import ProjectStage
from memwarden.directory.staging import Staging

STAGING = Staging(probes=Path(__file__).with_name("probes.toml"), stage=ProjectStage)
