"""Sets `memwarden verify` up on ai-memory, in both of its layouts."""

from pathlib import Path

from memwarden.directory.ai_memory.verification.fixture import ProjectFixture
from memwarden.directory.verification import Verification

VERIFICATION = Verification(probes=Path(__file__).with_name("probes.toml"), fixture=ProjectFixture)
