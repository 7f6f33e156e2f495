"""LangGraph's Agent Server: threads, runs, crons, assistants and a store, none with an owner."""

from pathlib import Path

from memwarden.directory.interface import Adapter, by_name
from memwarden.directory.langgraph import assistants, crons, lists, private_settings, runs, store
from memwarden.directory.langgraph.connection import GraphConnection
from memwarden.directory.ledger.connection import require_one_ledger
from memwarden.directory.verification import Verification
from memwarden.identity.kernel_ids import Naming

ADAPTER = Adapter(
    kinds={"run": ({"id", "within"},), "store": ({"id"},)},
    connect=GraphConnection,
    check_tenants=require_one_ledger,
    naming=Naming.LEDGER,
    verification=Verification(probes=Path(__file__).with_name("probes.toml")),
    can_share_unowned=True,
    hooks=by_name(
        runs.write_thread,
        runs.update_state,
        runs.start_run,
        runs.start_threadless_runs,
        private_settings.read_thread,
        private_settings.read_runs,
        crons.create_cron,
        crons.update_cron,
        assistants.write_assistant,
        assistants.delete_assistant,
        lists.search_threads,
        lists.count_threads,
        lists.search_assistants,
        lists.count_assistants,
        lists.search_crons,
        lists.count_crons,
        store.reach_item,
        store.search_items,
        store.list_namespaces,
    ),
    cacheable_hooks=by_name(store.reach_item, store.search_items, store.list_namespaces),
)
