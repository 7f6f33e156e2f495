"""Each client's configuration, in its own format."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from memwarden.cli.common.environment import TOKEN_VARIABLE

_SERVER = "memwarden"  # what an MCP client calls it
_IGNORED = "set-by-the-gateway"


@dataclass(frozen=True, slots=True)
class Target:
    url: str  # the MCP endpoint for a client that speaks MCP, and otherwise the gateway
    token: str | None  # None, to refer to the environment
    headers: dict[str, str]
    team: str
    agent: str


@dataclass(frozen=True, slots=True)
class Client:
    write: Callable[[Target], str]
    advice: str
    takes: tuple[str, ...] = ()  # the options that mean something to it
    needs: tuple[str, ...] = ()
    expands_variables: bool = False

    @property
    def speaks_mcp(self) -> bool:
        return "--mcp-path" in self.takes


def _quoted(value: str | dict[str, str]) -> str:
    """For printable text, JSON's strings are also TOML's, Python's and JavaScript's."""
    return json.dumps(value, ensure_ascii=False)


def _mcp_json(section: str, prefix: str, extra: dict[str, str], target: Target) -> str:
    token = target.token or f"${{{prefix}{TOKEN_VARIABLE}}}"
    server = {"url": target.url, "headers": {"Authorization": f"Bearer {token}"} | target.headers}
    return json.dumps({section: {_SERVER: extra | server}}, indent=2)


def _codex(target: Target) -> str:
    lines = [f"[mcp_servers.{_SERVER}]", f"url = {_quoted(target.url)}"]
    headers = target.headers
    if target.token:
        headers = {"Authorization": f"Bearer {target.token}"} | headers
    else:
        lines.append(f"bearer_token_env_var = {_quoted(TOKEN_VARIABLE)}")
    lines += (f"http_headers.{name} = {_quoted(value)}" for name, value in headers.items())
    return "\n".join(lines)


def _ai_memory(target: Target) -> str:
    token = shlex.quote(target.token) if target.token else f'"${{{TOKEN_VARIABLE}:?}}"'
    agent = shlex.quote(f"--agent={target.agent or 'claude-code'}")
    return (
        f"export AI_MEMORY_SERVER_URL={shlex.quote(target.url)}\n"
        f"export AI_MEMORY_AUTH_TOKEN={token}\n"
        f"ai-memory install-hooks --apply {agent}"
    )


def _python(module: str, name: str, target: Target, **arguments: str | dict[str, str]) -> str:
    written = {key: _quoted(value) for key, value in arguments.items() if value}
    written["api_key"] = (
        _quoted(target.token) if target.token else f"os.environ[{_quoted(TOKEN_VARIABLE)}]"
    )
    return "\n".join(
        [
            *([] if target.token else ["import os", ""]),
            f"from {module} import {name}",
            "",
            f"client = {name}(",
            *(f"    {key}={value}," for key, value in written.items()),
            ")",
        ]
    )


def _langgraph(target: Target) -> str:
    return _python(
        "langgraph_sdk", "get_sync_client", target, url=target.url, headers=target.headers
    )


def _openai(target: Target) -> str:
    url = f"{target.url}/v1"
    return _python("openai", "OpenAI", target, base_url=url, default_headers=target.headers)


def _hindsight(target: Target) -> str:
    return _python("hindsight_client", "Hindsight", target, base_url=target.url)


def _tencentdb_python(target: Target) -> str:
    return _python(
        "tencentdb_agent_memory.v3",
        "MemoryClient",
        target,
        endpoint=target.url,
        team_id=target.team,
        agent_id=target.agent,
        service_id=_IGNORED,
        user_id=_IGNORED,
    )


def _tencentdb_typescript(target: Target) -> str:
    settings = {
        "endpoint": _quoted(target.url),
        "teamId": _quoted(target.team),
        "agentId": _quoted(target.agent),
        "serviceId": _quoted(_IGNORED),
        "userId": _quoted(_IGNORED),
        "apiKey": _quoted(target.token) if target.token else f'process.env.{TOKEN_VARIABLE} ?? ""',
        "rejectUnauthorized": "true",  # some of its transports accept any certificate otherwise
    }
    return "\n".join(
        [
            'import { MemoryClient } from "@tencentdb-agent-memory/memory-sdk-ts-v2";',
            "",
            "const client = new MemoryClient({",
            *(f"  {key}: {value}," for key, value in settings.items()),
            "});",
        ]
    )


_MCP = ("--mcp-path", "--bank", "--tenant")
_SPACE = ("--team", "--agent")
_HTTP = {"type": "http"}

CLIENTS = {
    "claude-code": Client(
        partial(_mcp_json, "mcpServers", "", _HTTP),
        "Merge this into .mcp.json, at the root of your project.",
        _MCP,
        expands_variables=True,
    ),
    "codex": Client(_codex, "Add this to ~/.codex/config.toml.", _MCP),
    "cursor": Client(
        partial(_mcp_json, "mcpServers", "env:", {}),
        "Merge this into ~/.cursor/mcp.json, or a project's .cursor/mcp.json.",
        _MCP,
        expands_variables=True,
    ),
    "vscode": Client(
        partial(_mcp_json, "servers", "env:", _HTTP),
        "Merge this into .vscode/mcp.json, or your profile's mcp.json.",
        _MCP,
        expands_variables=True,
    ),
    "ai-memory": Client(
        _ai_memory,
        "Run this in a shell. ai-memory copies the token into the agent's hook settings.",
        ("--agent",),
    ),
    "hindsight": Client(_hindsight, "This is Python, for hindsight-client."),
    "langgraph": Client(_langgraph, "This is Python, for langgraph-sdk.", ("--tenant",)),
    "openai": Client(_openai, "This is Python, for openai.", ("--tenant",)),
    "tencentdb-python": Client(
        _tencentdb_python, "This is Python, for TencentDB's client.", _SPACE, _SPACE
    ),
    "tencentdb-typescript": Client(
        _tencentdb_typescript, "This is TypeScript, for TencentDB's client.", _SPACE, _SPACE
    ),
}
