"""What can be wrong with the database."""


class StateError(Exception):
    """The database's own words for what went wrong, without the statement and its values."""


class ForeignDatabase(StateError):
    """Its schema is not one that this release knows."""
