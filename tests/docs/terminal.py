"""Types a page's blocks into one shell, as a reader would, with the test's own addresses."""

import doctest
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

GATEWAY = "127.0.0.1:8700"
RESTART = ("sh", "kill $!; wait $!\nmemwarden serve &\n")

# A reader sees the line that says that the gateway is listening. This fails if it has exited.
_WAIT = "until curl -sf -o /dev/null http://{}/healthz; do kill -0 $!; sleep 0.1; done\n"


def follow(steps, folder, addresses, **environment):
    """Fails unless each command succeeds, and each `console` or `pycon` block shows the truth."""
    with _spare_address() as listen:
        addresses = addresses | {f"http://{GATEWAY}": f"http://{listen}"}
        script, expected = "set -eo pipefail\n", {}
        for number, (language, text) in enumerate(steps):
            text = _readdressed(text, addresses)
            file = folder / f"block-{number}"
            match language:
                case "toml":
                    file.write_text(text)
                    script += f"[ -e gateway.toml ] || echo 'server.listen = \"{listen}\"' >"
                    script += f"gateway.toml\ncat {file.name} >>gateway.toml\n"
                case "sh":
                    text = text.replace("memwarden init", f"memwarden init --listen {listen}")
                    script += text.replace("&\n", "&\n" + _WAIT.format(listen))
                case "console":
                    command = re.compile(r"^\$ ((?:.*\\\n)*.*\n)", re.MULTILINE)
                    script += f"{{\n{''.join(command.findall(text))}}} >{file.name}\n"
                    expected[file] = command.sub("", text)
                case "pycon":
                    file.write_text(text)
                    script += f"{shlex.quote(sys.executable)} -m doctest -o ELLIPSIS {file.name}\n"
                case _:
                    assert language == "ini", "only a kernel's own settings may be passed over"
        _run(script, folder, environment)
    for file, shown in expected.items():
        printed = re.sub(r"(?m) +$", "", file.read_text())
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


def _readdressed(text, addresses):
    """An address that the test has not replaced is an error, so none is ever called."""
    return re.sub(r"https?://[\w.:-]+", lambda found: addresses[found[0]], text)


@contextmanager
def _spare_address():
    """Bound but not listening, which keeps the port from all but a server that asks for it."""
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def _run(script, folder, environment):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with (log := folder / "terminal.log").open("wb") as output:
        shell = subprocess.Popen(
            ["bash", "-c", script],
            cwd=folder,
            env={"PATH": path, "HOME": str(folder)} | environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        assert shell.wait(timeout=300) == 0, log.read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
