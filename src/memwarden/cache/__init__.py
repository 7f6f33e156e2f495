"""Short-lived copies of facts and replies, and the versions that retire them.

Nothing is ever invalidated in place. A key holds the versions of all that its value depends on,
and a write moves those versions, so a value loaded before or during a write is never found again.
"""
