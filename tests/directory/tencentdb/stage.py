"""One kernel, Panel and gateway for the tests that try every route, and Alice's things in it."""

import json
from contextlib import contextmanager

from starlette.routing import Router, request_response

from memwarden import create_app
from memwarden.cli.server import gateway_options, listen, serving
from memwarden.config.load import load_settings
from memwarden.sample_kernel.app import Kernel
from memwarden.sample_kernel.store import Store, Table
from tests.directory.tencentdb.support import CORE, PANEL, Firm, in_front, new_marker
from tests.support.gateway import Gateway, signed_in
from tests.support.office import KERNEL_KEY
from tests.support.panel import create_panel
from tests.support.servers import tapped
from tests.support.settings import PEPPER, merged, minimal, write_toml

WRITES = {
    route.pattern.target({})
    for route in (*CORE.table.routes, *PANEL.table.routes)
    if not route.action.changes_nothing
}


class Estate:
    """Alice owns a team that Carol helps to run and Bob is in. She has shared nothing with it."""

    def __init__(self, office):
        self.secrets, self.team_secrets = set(), set()
        self.key = office.keys["alice"]
        office.hire("erin")
        self.team = office.found_team("alice", "bob", "erin")
        self.lone_team = office.found_team("alice")
        office.call("meta/team-member/add", "alice", **self._in(user_id="carol", role="admin"))
        office.call("meta/team/update", "alice", **self._in(description=self._for_team()))
        self._keep_diary(office)
        self._keep_assets(office)
        self.task = office.new_task("alice", self.diary, team=self.team, title=self._for_team())
        office.call(
            "meta/participation-log/append",
            "alice",
            **self.diary.ids,
            task_id=self.task,
            source=self._for_team(),
        )
        self.prompt = office.new_prompt("alice", self._secret())
        applied = self._in(action="apply", layer="l1", memory_prompt_id=self.prompt)
        office.call("memory-prompt/set", **applied, agent_ids=[self.diary.agent])
        self.secrets |= {self.prompt, self.key}

    def _keep_diary(self, office):
        """Her teammates may see its agent, which makes it the harder one to protect."""
        diary = self.diary = office.new_agent("alice", self.team)
        hidden = {"prompt": self._secret(), "metadata_json": json.dumps(self._secret())}
        office.call("meta/agent/update", "alice", agent_id=diary.agent, **hidden)
        office.share(diary, "private", name=self._secret())
        said = office.say(diary, f"about {self._secret()}", session_id="monday", task_id="chore")
        office.call("core/write", **diary.ids, content=self._secret())
        self.message = said["accepted_ids"][0]
        self.fact = office.call("atomic/query", **diary.ids)["items"][0]["id"]
        self.log = office.call("memory-generation-log/get", memory_id=self.fact, layer="l1")
        self.secrets |= {self.message, self.fact, self.log["log_id"]}
        self.team_secrets.add(diary.marker)

    def _keep_assets(self, office):
        self.spare = office.new_agent("alice", self.team)
        office.call("meta/agent/update", "alice", agent_id=self.spare.agent, visibility="private")
        self.lent = office.new_agent("alice", self.team)
        office.share(self.lent, "team")
        self.wiki = office.new_knowledge("alice", self.team)
        self.spare_wiki = office.new_knowledge("alice", self.team)
        office.bind(self.diary, self.lent, self.wiki)
        self.skill = office.new_skill(self.diary, "jam")
        self.loose_wiki = office.new_knowledge("alice", self.team, registered=False)
        self.grant = office.grant(self.wiki, "user", "erin")
        things = (self.skill, self.wiki, self.spare_wiki, self.loose_wiki)
        self.secrets |= {text for thing in things for text in (thing.id, thing.marker)}
        self.secrets |= {self.spare.marker, self.spare.agent, self.grant}
        self.team_secrets.add(self.lent.marker)

    def _in(self, **fields):
        return {"team_id": self.team} | fields

    def _secret(self):
        self.secrets.add(marker := new_marker())
        return marker

    def _for_team(self):
        self.team_secrets.add(marker := new_marker())
        return marker


class Stage:
    def __init__(self, gateway, taps, store, office, elsewhere):
        self.gateway, self.taps, self.estate = gateway, taps, Estate(office)
        # Each stranger's user id, credential, and an agent of their own.
        self.strangers = {
            role: (user, signed_in(user, tenant), firm.new_agent(user, team))
            for role, user, tenant, firm, team in (
                ("teammate", "bob", "acme", office, self.estate.team),
                ("team admin", "carol", "acme", office, self.estate.team),
                ("outsider", "dave", "acme", office, office.other_team),
                ("namesake in another tenant", "alice", "globex", elsewhere, elsewhere.team),
            )
        }
        # The sample kernel lets only the owner of its stalest fact update one.
        office.call("chat-memory/clear", memory_ids=[office.diary.id])
        self.service = office.service
        self._tables = {
            firm.service: {
                name: table
                for name, table in vars(store.instance(firm.service)).items()
                if isinstance(table, Table) and name != "keys"
            }
            for firm in (office, elsewhere)
        }
        self.at_first = self.rows()

    def rows(self):
        return {
            service: {name: table.find() for name, table in tables.items()}
            for service, tables in self._tables.items()
        }

    def rewind(self):
        if self.rows() == self.at_first:
            return
        for service, tables in self._tables.items():
            for name, table in tables.items():
                if table.find() != (rows := self.at_first[service][name]):
                    table.remove_where()
                    for row in reversed(rows):
                        table.put(row)
        self.forget()

    def forget(self):
        """Any attempt to change a grant makes the gateway drop what it has cached."""
        for tenant in ("acme", "globex"):
            self.gateway.post(signed_in("alice", tenant), "meta/acl/revoke", {"id": "none"})

    def send(self, credential, request, scripts=()):
        """The response, and the paths that the kernel and the Panel were called on for it."""
        for tap in self.taps:
            tap.scripts.update(scripts)
            tap.seen.clear()
        method, path, headers, body = request
        response = self.gateway.http.request(
            method,
            self.gateway.url + path,
            headers=credential | headers,
            **{"params" if method == "GET" else "json": body},
        )
        for tap in self.taps:
            tap.scripts.clear()
        return response, {each.path for tap in self.taps for each in tap.seen}


@contextmanager
def staged(http, folder, profile="tencentdb"):
    store, instances = Store(folder), []
    sample = Kernel(store, KERNEL_KEY)
    app = Router(default=request_response(sample.respond), lifespan=sample.lifespan)
    with tapped(app) as kernel, tapped(create_panel(kernel.url, KERNEL_KEY, instances)) as panel:
        office, elsewhere = Firm(http, kernel.url), Firm(http, kernel.url)
        instances += [office.service, elsewhere.service]
        core = {"profile": profile, "url": kernel.url, "token": KERNEL_KEY}
        settings = {
            "auth": {"token_pepper": PEPPER},
            "audit": {"path": "audit.jsonl"},
            "cache": {"ttl": 600, "facts_ttl": 600},
            "upstreams": {"core": core} | in_front(panel.url),
            "tenants": {"acme": office.as_tenant(), "globex": elsewhere.as_tenant()},
        }
        file = write_toml(folder / "gateway.toml", merged(minimal(), settings))
        options = gateway_options(load_settings(file))
        with serving(create_app(file), listen("127.0.0.1", 0), **options) as url:
            gateway = Gateway(http, url, folder / "audit.jsonl")
            yield Stage(gateway, (kernel, panel), store, office, elsewhere)
