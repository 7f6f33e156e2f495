"""Sets `memwarden verify` up on a kernel that keeps its own users, teams and agents."""

from pathlib import Path

from memwarden.directory.tencentdb.verification.fixture import KernelFixture
from memwarden.directory.tencentdb.verification.kernel import spare_tenant
from memwarden.directory.tencentdb.verification.personal import PersonalFixture
from memwarden.directory.verification import Verification

VERIFICATION = Verification(
    probes=Path(__file__).with_name("probes.toml"),
    fixture=KernelFixture,
    obstacle=lambda tenant: None if tenant.admin_key else "it has no admin_key to make users with",
    spare_tenant=spare_tenant,
    spare_leaves="the service id {service_id} and its admin, which the next run uses again",
)

PERSONAL_VERIFICATION = Verification(
    probes=VERIFICATION.probes,
    fixture=PersonalFixture,
    spare_leaves="the empty service id {service_id}",
)
