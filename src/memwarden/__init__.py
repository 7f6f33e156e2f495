"""A reverse proxy that makes an unauthenticated agent-memory server safe to share."""
