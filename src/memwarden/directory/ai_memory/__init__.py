"""One ai-memory server that everyone shares. It shows each of its projects to any caller."""

from memwarden.directory.ai_memory import events, listings, pages, receipts, search, sessions
from memwarden.directory.ai_memory.connection import ProjectConnection
from memwarden.directory.ai_memory.names import PROJECT
from memwarden.directory.ai_memory.verification import VERIFICATION
from memwarden.directory.interface import Adapter, Connection, by_name
from memwarden.identity.kernel_ids import Naming

ADAPTER = Adapter(
    kinds={PROJECT: ({"id", "team"}, {"id", "team", "agent"})},
    connect=ProjectConnection,
    naming=Naming.LEDGER,
    verification=VERIFICATION,
    hooks=by_name(
        events.file_event,
        events.file_batch,
        events.take_handoff,
        listings.list_projects,
        listings.list_workspaces,
        pages.show,
        pages.show_recent,
        pages.read_page,
        pages.change_page,
        search.search,
        search.query,
        sessions.reach_own_work,
        sessions.digest_project,
        sessions.consolidate,
    ),
)

# A server for each person needs no owners.
PERSONAL_ADAPTER = Adapter(
    kinds={},
    connect=lambda _: Connection(),
    naming=Naming.ONE_SPACE,
    verification=VERIFICATION,
    hooks=by_name(receipts.forward_batch),
)
