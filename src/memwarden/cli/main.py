"""The table of commands. Each is imported when it is run, so that none pays for the others."""

from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

# Under each heading of `--help`: the command, where it is in this package, and what it is for.
_SECTIONS = {
    "Set up and run": (
        ("demo", "demo.command:demo", "See what leaks from a bare kernel, and what stops it."),
        ("init", "init.command:init", "Write new settings and their secrets."),
        ("check", "check.command:check", "Check the settings, a profile, or a kernel in use."),
        ("adopt", "adopt.command:adopt", "Give owners to data that has none."),
        ("serve", "serve:serve", "Run the gateway."),
        ("state", "state:app", "Back up and restore the gateway's own database."),
        ("sample-kernel", "sample_kernel:sample_kernel", "Run a stand-in for TencentDB's kernel."),
    ),
    "Administer": (
        ("user", "user.command:app", "Manage users, their tokens and their links."),
        ("channel", "channel:app", "Manage channels and their members."),
        ("tenant", "tenant:app", "See and end a tenant's shares."),
    ),
    "With your own token": (
        ("connect", "connect.command:connect", "Point a client at the gateway."),
        ("resources", "share:resources", "List what you own, and what is shared with you."),
        ("share", "share:share", "Let others read a thing of yours."),
        ("unshare", "share:unshare", "Take a share back."),
        ("promotion", "promotion:app", "Decide on writes that would cross scopes."),
    ),
    "Look into it": (
        ("verify", "verify.command:verify", "Test that isolation holds on this deployment."),
        ("explain", "explain.command:explain", "Ask why a request is allowed or refused."),
        ("audit", "audit.command:audit", "Search the audit log."),
        ("routes", "routes:routes", "List each route with its rule."),
        ("redact", "redact:redact", "Try the redaction rules on some text."),
    ),
}
_HOMES = {name: home for commands in _SECTIONS.values() for name, home, _ in commands}


class _Commands(TyperGroup):
    """`commands` holds only titles, which is enough for the list and for "did you mean"."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for heading, commands in _SECTIONS.items():
            for name, _, purpose in commands:
                self.add_command(TyperCommand(name, help=purpose, rich_help_panel=heading))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        titles = TyperGroup(commands=dict(self.commands), params=self.params, help=self.help)
        titles.format_help(ctx, formatter)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _HOMES:
            return None
        found, holder = resolve_name(f"memwarden.cli.{_HOMES[cmd_name]}"), typer.Typer()
        if isinstance(found, typer.Typer):
            holder.add_typer(found, name=cmd_name)
        else:
            holder.command(cmd_name)(found)
        return typer.main.get_group(holder).commands[cmd_name]

    def invoke(self, ctx: Any) -> Any:
        from memwarden.cli.common import failing_plainly

        with failing_plainly():
            return super().invoke(ctx)


# A pretty traceback can show local variables, and those hold secrets.
app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"memwarden {version('memwarden')}")
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A reverse proxy that makes an unauthenticated agent-memory server safe to share."""
