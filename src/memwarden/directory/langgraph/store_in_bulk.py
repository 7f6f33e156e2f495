"""The store in bulk, behind any request: erasing a person's items, and copying their old ones."""

from memwarden.directory.langgraph.paging import walk_store
from memwarden.directory.langgraph.store import is_under
from memwarden.directory.ledger.kernel import Kernel
from memwarden.identity.kernel_ids import is_encoded
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import dig
from memwarden.wire.jsonrpc import Json

_SUFFIX_ON_CONFLICT = ".old"


def is_old(namespace: list[str]) -> bool:
    """Each of the gateway's prefixes holds an encoded id."""
    return not any(map(is_encoded, namespace))


async def old_namespaces(kernel: Kernel) -> list[list[str]]:
    found = [each async for each in walk_store(kernel, "/store/namespaces", {}, "namespaces")]
    if not all(type(each) is list and all(type(part) is str for part in each) for each in found):
        raise Refusal(Reason.BAD_REPLY, "the kernel's store gave no list of namespaces")
    return [each for each in found if each and is_old(each)]


async def items_under(kernel: Kernel, prefix: list[str]) -> list[Json]:
    """An old prefix may have the gateway's own beneath it, which are no part of it."""
    search = {"namespace_prefix": prefix, "refresh_ttl": False}
    return [
        item
        async for item in walk_store(kernel, "/store/items/search", search, "items")
        if is_under(dig(item, ("namespace",)), prefix)
        and (is_old(item["namespace"]) or not is_old(prefix))
    ]


async def erase_items(kernel: Kernel, prefix: list[str]) -> None:
    previous = None
    while items := await items_under(kernel, prefix):
        if items == previous:
            raise Refusal(Reason.BAD_REPLY, "the kernel's store did not delete as asked")
        for item in (previous := items):
            which = {key: item[key] for key in ("namespace", "key")}
            await kernel.ask("DELETE", "/store/items", which)


async def copy_items(kernel: Kernel, old: list[str], new: list[str], *, dry_run: bool) -> int:
    """Overwrites nothing: an item whose key holds another value by now gets a suffix."""
    present = {
        (*item["namespace"], item["key"]): item["value"] for item in await items_under(kernel, new)
    }
    copied = 0
    for item in await items_under(kernel, old):
        namespace, key, value = new + item["namespace"][len(old) :], item["key"], item["value"]
        while present.get((*namespace, key), value) != value:
            key += _SUFFIX_ON_CONFLICT
        if (*namespace, key) not in present:
            present[*namespace, key] = value
            copied += 1
            if not dry_run:
                copy = {"namespace": namespace, "key": key, "value": value}
                if await kernel.ask("PUT", "/store/items", copy) is not None:
                    raise Refusal(Reason.BAD_REPLY, "the kernel's store did not take an item")
    return copied
