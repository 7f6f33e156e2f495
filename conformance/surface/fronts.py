"""The three profiles, the calls that cover each, and the routes that the gateway says it has."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass, replace

from conformance.clients import Access
from conformance.report import Table
from conformance.stack import Stack
from conformance.surface import memory_calls, meta_calls, other_calls, panel_calls, skill_calls
from conformance.surface.call import Call, Kind, send
from conformance.world import Person, Tenant

MUST_BE_CLOSED = re.compile(
    r"^/(capture|recall|seed|search/|session/)|/internal/|/instance/destroy|/user-key/"
    r"|/user/(create|delete)|^/v2/(team|user|agent|task|pipeline|offload)/"
    r"|^/api/v1/knowledge/(wiki/|code-graph/|status-callback)"
)


@dataclass(frozen=True)
class Front:
    profile: str
    calls: list[Call]
    panel: str | None = None
    skills: bool = False

    @property
    def title(self) -> str:
        return f"{self.profile}, skills" if self.skills else self.profile

    def tenant(self, stack: Stack) -> Tenant:
        return stack.skill_tenant() if self.skills else stack.tenant()

    @property
    def reads(self) -> list[Call]:
        return [call for call in self.calls if not call.writes]

    @property
    def writes(self) -> list[Call]:
        return [call for call in self.calls if call.writes]

    def bare(self, person: Person) -> Access:
        return replace(person.bare, endpoint=self.panel) if self.panel else person.bare

    def routes(self, *, opened: bool) -> list[tuple[str, str]]:
        command = [sys.executable, "-m", "memwarden", "routes", "--profile", self.profile, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"the gateway did not list its routes:\n{done.stderr}")
        listed = json.loads(done.stdout)
        return [(each["method"], each["path"]) for each in listed if each["open"] == opened]


PERSONAL = Front("tencentdb-personal", memory_calls.LAYERS)


def fronts(stack: Stack) -> list[Front]:
    kernel = [
        Front("tencentdb", other_calls.CALLS + memory_calls.CALLS + meta_calls.CALLS),
        Front("tencentdb", skill_calls.CALLS, skills=True),
    ]
    if not stack.panel:
        return kernel
    page = send(replace(stack.kernel, endpoint=stack.panel), "/", {}, "GET").text
    files = re.findall(r'(?:src|href)="\.?(/[^/"][^"]*)"', page)
    pages = [Call(Kind.READ, path, method="GET") for path in files]
    return [
        *kernel,
        Front("tencentdb-panel", pages + panel_calls.CALLS, stack.panel),
        Front("tencentdb-panel", panel_calls.SKILL_CALLS, stack.panel, skills=True),
    ]


def coverage(all_fronts: list[Front]) -> Table:
    table = Table("Open routes")
    for profile, front in {each.profile: each for each in all_fronts}.items():
        tried = {c.route for each in all_fronts if each.profile == profile for c in each.calls}
        opened = [f"{method} {path}" for method, path in front.routes(opened=True)]
        untried = [route for route in opened if not _matches(route, tried)]
        seen = f"{len(opened) - len(untried)} of {len(opened)}"
        table.add("tried", profile, bool(opened) and not untried, seen, ", ".join(untried))
        wrong = [route for route in opened if MUST_BE_CLOSED.search(route.split()[1])]
        table.add("that must be closed", profile, not wrong, ", ".join(wrong) or "none")
    return table


def _matches(route: str, tried: set[str]) -> bool:
    pattern = re.sub(r"\{.*?\}", ".+", route)
    return any(re.fullmatch(pattern, each) for each in tried)
