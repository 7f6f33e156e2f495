"""How a command ends after a mistake: with one line, and the status 1."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import typer

from memwarden.cli.common.terminal import say
from memwarden.config.document import ConfigError
from memwarden.refusal import Refusal
from memwarden.state.errors import StateError


def fail(message: str) -> NoReturn:
    say(f"error: {message}", err=True)
    raise typer.Exit(1)


def fail_with_mistakes(first: Sequence[str], count: int) -> NoReturn:
    """For a file that is taken whole or not at all."""
    for mistake in first:
        say(mistake, err=True)
    capped = f", of which the first {len(first)} are above" if len(first) < count else ""
    fail(f"{count} mistake(s){capped}; nothing was changed")


@contextmanager
def failing_plainly() -> Iterator[None]:
    """No traceback for what the operator can mend. Every command runs inside this."""
    try:
        yield
    except ConfigError as error:
        fail(str(error))
    except Refusal as refusal:
        fail(refusal.detail)
    except StateError as error:
        fail(f"the state could not be used: {error}")
    except UnicodeEncodeError as error:
        fail(f"some of the text cannot be written in {error.encoding}; check the locale")
    except BrokenPipeError:
        raise  # the reader has all that it wants, and Typer ends quietly
    except OSError as error:
        fail(": ".join(map(str, filter(None, (error.filename, error.strerror or error)))))
