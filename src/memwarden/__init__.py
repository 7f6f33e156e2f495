"""A reverse proxy that makes an unauthenticated agent-memory server safe to share."""

from memwarden.config.document import ConfigError
from memwarden.gateway.app import create_app
from memwarden.redaction import sanitize

__all__ = ["ConfigError", "create_app", "sanitize"]
