"""Plain values with bounds, shared by settings, profiles and the admin API."""

from typing import Annotated

from msgspec import Meta

MAIN_REALM = "main"
ROLE_RULE = "a lower-case letter, then up to 63 more, digits, hyphens and underscores"


def matching(pattern: str, rule: str) -> Meta:
    """The whole text must match. An error quotes the `rule`, and not the pattern."""
    return Meta(pattern=rf"^{pattern}$(?!\n)", description=rule)


Text = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(ge=0, le=604_800)]
Timeout = Annotated[float, Meta(gt=0, le=604_800)]
Realm = Annotated[str, matching("[a-z0-9-]+", "lower-case letters, digits and hyphens")]
Role = Annotated[str, matching("[a-z][a-z0-9_-]{0,63}", ROLE_RULE)]
