"""The routes and tools that an upstream lists, and the servers to ask for them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from memwarden.config.settings import Tenant
from memwarden.refusal import Reason, Refusal
from memwarden.upstream import Upstream
from memwarden.wire.jsonrpc import Json


@dataclass
class Surface:
    """That of one upstream. Where people have servers of their own, what any of them has."""

    routes: set[str] = field(default_factory=set)
    tools: set[str] = field(default_factory=set)
    undecided: set[str] = field(default_factory=set)
    taken_for: dict[str, str] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)
    problems: set[str] = field(default_factory=set)

    def as_json(self) -> Json:
        return {
            "ok": not self.problems,
            "routes": len(self.routes),
            "tools": len(self.tools),
            "undecided": sorted(self.undecided, key=_by_path),
            "taken_for": dict(sorted(self.taken_for.items())),
            "notes": sorted(self.notes),
            "problems": sorted(self.problems),
        }

    def as_lines(self) -> Iterator[str]:
        yield from (f"  {each}" for each in [*sorted(self.problems), *sorted(self.notes)])
        if self.routes or self.tools or not (self.problems or self.notes):
            listed = f"{len(self.routes)} route(s) and {len(self.tools)} tool(s) listed"
            count = len(self.undecided)
            yield f"  {listed}, {f'{count} undecided and so refused:' if count else 'all decided'}"
        yield from (f"    {each}" for each in sorted(self.undecided, key=_by_path))
        for theirs, ours in sorted(self.taken_for.items()):
            yield f"  {theirs} is a route of its own, but is judged as {ours}"


@dataclass(frozen=True, slots=True)
class Server:
    setting: str
    url: str
    upstream: Upstream
    tenant: Tenant
    tenant_name: str


def require_success(status: int) -> None:
    if status == 401:
        raise Refusal(Reason.UPSTREAM_REJECTED_GATEWAY)
    if status != 200:
        raise Refusal(Reason.BAD_REPLY, f"the kernel's status is {status}")


def _by_path(name: str) -> tuple[str, str]:
    method, _, path = name.partition(" ")
    return path, method
