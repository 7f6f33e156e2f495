"""XMemo, with a credential for each person. Its results may not say which records are withheld."""

from memwarden.directory.interface import Adapter
from memwarden.directory.xmemo import reads, writes
from memwarden.directory.xmemo.index import IndexConnection
from memwarden.identity.kernel_ids import Naming

ADAPTER = Adapter(
    kinds={},
    connect=IndexConnection,
    naming=Naming.ONE_SPACE,
    hooks={
        "remember": writes.remember,
        "update": writes.update,
        "require_ordinary": writes.require_ordinary,
        "fetch": reads.fetch,
        "drop_withheld": reads.drop_withheld,
        "drop_withheld_from_tool": reads.drop_withheld_from_tool,
    },
)
