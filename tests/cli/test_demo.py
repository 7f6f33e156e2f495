import re
import shlex
import signal
from pathlib import Path

from tests.support.commands import output_until, started
from tests.support.servers import is_refused


def test_the_demo_shows_the_difference_and_leaves_nothing_behind(http):
    def paste(curl):
        _, _, url, *options = shlex.split(curl)
        values = options[1::2]
        return http.post(
            url, headers=dict(each.split(": ") for each in values[:-1]), content=values[-1]
        )

    with started("demo", "--port", "0") as process:
        lines = output_until(process, "Ctrl-C")
        alices, bobs = (paste(line) for line in lines if "curl" in line)
        audit_file = Path(shlex.split(next(line for line in lines if "tail" in line))[-1])
        assert audit_file.exists()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == ("", "")

    rows = [re.split(r" {2,}", line.strip()) for line in lines if re.match(r"  [a-z]+  ", line)]
    assert [row[2:] for row in rows[:2]] == [["read", "read"]] * 2
    assert len(rows) == 9
    for _, _, bare, guarded in rows[2:]:
        assert bare in ("LEAKED", "DESTROYED")
        assert guarded.startswith(("403 ", "404 "))
    assert "interviewing" in alices.text
    assert bobs.status_code == 403
    assert process.returncode == 0
    assert is_refused(str(alices.url))
    assert not audit_file.parent.exists()
