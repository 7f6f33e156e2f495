"""Plain values with bounds, shared by settings, profiles and the admin API."""

from typing import Annotated

from msgspec import Meta

MAIN_REALM = "main"

Text = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(ge=0, le=604_800)]
Timeout = Annotated[float, Meta(gt=0, le=604_800)]
Realm = Annotated[str, Meta(pattern=r"^[a-z0-9-]+$(?!\n)")]
Role = Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_-]{0,63}$(?!\n)")]
