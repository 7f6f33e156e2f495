"""Certificates and keys, read once so that a wrong one is an error at start."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memwarden.config.document import Invalid
from memwarden.config.settings import Settings, Upstream


def check_tls(settings: Settings) -> None:
    server = settings.server
    _load_chain(
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), "server.tls", server.tls_cert, server.tls_key
    )
    for name, upstream in settings.upstreams.items():
        if upstream.socket and not (upstream.url or "").startswith("http:"):
            raise Invalid(
                f"upstreams.{name}.url", 'with a socket, give one such as "http://localhost"'
            )
        if context_for(upstream, f"upstreams.{name}") and (upstream.url or "").startswith("http:"):
            raise Invalid(
                f"upstreams.{name}.url", "must be https, or its certificates would not be used"
            )


def context_for(upstream: Upstream, key: str = "") -> ssl.SSLContext | None:
    """None for the system's own. With `ca_file`, no other authority is believed."""
    if not (upstream.ca_file or upstream.client_cert or upstream.client_key):
        return None
    with _blaming(f"{key}.ca_file", upstream.ca_file):
        context = ssl.create_default_context(cafile=upstream.ca_file)
    _load_chain(context, f"{key}.client", upstream.client_cert, upstream.client_key)
    return context


def _load_chain(context: ssl.SSLContext, key: str, cert: Path | None, private: Path | None) -> None:
    if cert:
        with _blaming(f"{key}_cert", cert):
            context.load_cert_chain(cert, private, password="")  # or it would ask on the terminal
    elif private:
        raise Invalid(f"{key}_cert", "is required with a key")


@contextmanager
def _blaming(key: str, file: Path | None) -> Iterator[None]:
    try:
        yield
    except ssl.SSLError:
        raise Invalid(
            key, f"{file} is not PEM, or its key is missing, encrypted or another's"
        ) from None
    except OSError as error:
        raise Invalid(key, f"{file} or its key cannot be read: {error.strerror}") from None
