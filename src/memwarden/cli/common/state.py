"""Opens the state for a command that works without a gateway."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from memwarden.admin.startup import inspect_state
from memwarden.config.document import ConfigError
from memwarden.config.values import StateUrl
from memwarden.gateway.deployment import Deployment
from memwarden.state.database import Database
from memwarden.state.schema import REVISION


@contextmanager
def state_to_read(deployment: Deployment) -> Iterator[Database]:
    """Neither creates nor migrates it. One that does not exist yet reads as empty."""
    inspect_state(deployment.file, deployment.settings)
    with closing(Database(deployment.settings.state.url)) as database:
        revision = database.revision()
        if revision == REVISION:
            yield database
            return
    if revision:
        cause = "has an older schema; `memwarden user list` or a start of the gateway migrates it"
        raise ConfigError(deployment.file, "state.url", cause)
    with temporary_database() as (_, empty):
        empty.prepare()
        yield empty


@contextmanager
def temporary_database(parent: Path | None = None) -> Iterator[tuple[Path, Database]]:
    """With its file, which does not exist yet."""
    with TemporaryDirectory(dir=parent) as folder:
        url = StateUrl.read("sqlite:///state.db", Path(folder))
        with closing(Database(url)) as database:
            yield Path(folder, "state.db"), database
