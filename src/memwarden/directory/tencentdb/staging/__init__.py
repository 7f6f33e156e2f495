"""Sets `memwarden verify` up on a kernel that keeps its own users, teams and agents."""

from pathlib import Path

from memwarden.directory.staging import Staging
from memwarden.directory.tencentdb.staging.kernel import spare_tenant
from memwarden.directory.tencentdb.staging.personal import PersonalStage
from memwarden.directory.tencentdb.staging.stage import KernelStage

STAGING = Staging(
    probes=Path(__file__).with_name("probes.toml"),
    stage=KernelStage,
    obstacle=lambda tenant: None if tenant.admin_key else "it has no admin_key to make users with",
    spare_tenant=spare_tenant,
    spare_leaves="the service id {service_id} and its admin, which the next run uses again",
)

PERSONAL_STAGING = Staging(
    probes=STAGING.probes, stage=PersonalStage, spare_leaves="the empty service id {service_id}"
)
