"""A reverse proxy that makes an unauthenticated agent-memory server safe to share."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memwarden.config.document import ConfigError
    from memwarden.gateway.app import create_app
    from memwarden.redaction import sanitize

__all__ = ["ConfigError", "create_app", "sanitize"]

_HOMES = {"ConfigError": "config.document", "create_app": "gateway.app", "sanitize": "redaction"}


def __getattr__(name: str) -> object:
    """On first use, so that `sanitize` and `memwarden --help` need not load a whole gateway."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
