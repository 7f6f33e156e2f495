"""The ASGI app, and the way of a request through it."""
