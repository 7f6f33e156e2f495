"""The one way that a run ends without figures."""


class Failure(Exception):
    """A server did not start, or did not do the job."""
