import json
from dataclasses import dataclass

import pytest
from typer.testing import CliRunner

from memwarden.cli.main import app
from tests.support.settings import PEPPER, merged, write_toml


@dataclass
class Result:
    exit_code: int
    tenant: dict

    @property
    def failures(self):
        """By route, the roles and what came of their attempts."""
        return {
            row["route"]: {role: what for role, what in row["outcomes"].items() if what.isupper()}
            for row in self.tenant["routes"]
            if row["failures"]
        }

    @property
    def unproved(self):
        routes = self.tenant["routes"]
        return {row["route"]: row["not_proved"] for row in routes if row["not_proved"]}

    @property
    def refusals_only(self):
        return [row["route"] for row in self.tenant["routes"] if row["refusals_only"]]

    @property
    def why_unverified(self):
        return " ".join(self.tenant["not_verified"])

    def outcomes(self, route):
        return next(row["outcomes"] for row in self.tenant["routes"] if row["route"] == route)

    def readers(self, route):
        return {role for role, what in self.outcomes(route).items() if what == "read"}


@pytest.fixture
def one_tenant():
    def one_tenant(profile, url=None, token=None, **tenant):
        upstream = {"profile": profile, "url": url, "token": token}
        return {
            "auth": {"token_pepper": PEPPER},
            "upstreams": {"core": {key: value for key, value in upstream.items() if value}},
            "tenants": {"acme": {"upstream": "core"} | tenant},
        }

    return one_tenant


@pytest.fixture
def unjudged(tmp_path):
    """Settings under which these routes, each with its rule, pass their fields on for anyone."""

    def unjudged(settings, routes, twins=()):
        [(upstream, config)] = settings["upstreams"].items()
        for_anyone = {"anyone": True, "pin": {"header.x-ignored": "actor.user"}}
        rules = [{"match": [name]} | for_anyone | rule for name, rule in routes.items()]
        without = [name for name in routes if name not in twins]  # those go with the first
        profile = {"extends": config["profile"], "without": without, "route": rules}
        write_toml(tmp_path / "own.toml", {"format": 1} | profile)
        return merged(settings, {"upstreams": {upstream: {"profile": "own.toml"}}})

    return unjudged


@pytest.fixture
def command(tmp_path):
    def command(settings, *flags):
        file = write_toml(tmp_path / "verified.toml", settings)
        arguments = ["verify", "--config", str(file), *flags]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return command


@pytest.fixture
def verify(command):
    def verify(settings, *flags, routes=()):
        only = [word for route in routes for word in ("--route", route)]
        result = command(settings, "--json", "--tenant", "acme", *flags, *only)
        assert result.stdout, result.stderr
        return Result(result.exit_code, json.loads(result.stdout)["tenants"][0])

    return verify
