"""The one way that a run ends without figures."""

import sys
from collections.abc import Callable


class Failure(Exception):
    """A server did not start, or did not do the job."""


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except Failure as failure:
        sys.exit(f"error: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
