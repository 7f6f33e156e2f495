"""`memwarden`, which on SIGUSR2 starts or stops writing samples of its stack to a file.

The timer counts CPU time, so waiting for a core weighs nothing. `faulthandler` writes from inside
the signal; a handler in Python would run later, and blame C code's time on whatever came next.
"""

import faulthandler
import runpy
import signal
import sys
from pathlib import Path

TOGGLE = signal.SIGUSR2
_EVERY_SECONDS = 0.002  # or the kernel's tick, if that is longer


def _toggle(*_: object) -> None:
    _, is_running = signal.getitimer(signal.ITIMER_PROF)
    every = 0 if is_running else _EVERY_SECONDS
    signal.setitimer(signal.ITIMER_PROF, every, every)


if __name__ == "__main__":
    with Path(sys.argv.pop(1)).open("ab") as stacks:
        faulthandler.register(signal.SIGPROF, stacks, all_threads=False)
        signal.signal(TOGGLE, _toggle)
        runpy.run_module("memwarden", run_name="__main__")
