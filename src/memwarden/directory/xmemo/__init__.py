"""XMemo, with a credential for each person. Its results may not say which records are withheld."""

from memwarden.directory.interface import Adapter, by_name
from memwarden.directory.xmemo import reads, writes
from memwarden.directory.xmemo.index import IndexConnection
from memwarden.directory.xmemo.verification import VERIFICATION
from memwarden.identity.kernel_ids import Naming

ADAPTER = Adapter(
    kinds={},
    connect=IndexConnection,
    naming=Naming.ONE_SPACE,
    verification=VERIFICATION,
    hooks=by_name(
        writes.remember,
        writes.update,
        writes.require_ordinary,
        reads.fetch,
        reads.drop_withheld,
        reads.drop_withheld_from_tool,
    ),
)
