"""Which of the log's lines are asked for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from memwarden.audit import Record
from memwarden.gateway.shadow.comparison import Comparison


@dataclass(slots=True)
class Query:
    item: str | None
    user: str | None
    tenant: str | None
    refused: bool
    reason: str | None
    since: datetime | None
    until: datetime | None
    unsure: int = 0  # lines that might concern the item, but did not list all of theirs

    def records(self, log: Iterable[Record | Comparison]) -> Iterator[Record]:
        for each in log:
            if (
                isinstance(each, Record)
                and self._is_within(each)
                and self.user in (None, each.user, each.subject)
                and self.reason in (None, each.reason)
                and self._concerns(each)
            ):
                yield each

    def comparisons(self, log: Iterable[Record | Comparison]) -> Iterator[Comparison]:
        for each in log:
            if (
                isinstance(each, Comparison)
                and self._is_within(each)
                and self.user in (None, each.user, *each.changes.get("user", ()))
                and self.reason in (None, *each.changes.get("reason", ()), *each.unknown)
                and (not self.refused or each.changes.get("decision") == ("allow", "deny"))
                and self._would_change_item(each)
            ):
                yield each

    def _is_within(self, line: Record | Comparison) -> bool:
        return (
            self.tenant in (None, line.tenant)
            and (self.since is None or line.time >= self.since)
            and (self.until is None or line.time < self.until)
        )

    def _concerns(self, record: Record) -> bool:
        """With `refused`, an item counts that was stripped from a reply which was allowed."""
        if self.item is None:
            return record.decision == "deny" or not self.refused
        decision, items, more = (
            ("deny", record.stripped, record.stripped_more)
            if self.refused
            else ("allow", record.returned, record.returned_more)
        )
        is_named = record.decision == decision and self.item in record.resource
        if is_named or any(each.id == self.item for each in items):
            return True
        self.unsure += bool(more)
        return False

    def _would_change_item(self, found: Comparison) -> bool:
        if self.item in (None, *found.resource):
            return True
        if any(each.id == self.item for each in (*found.withheld, *found.shown)):
            return True
        self.unsure += bool(found.withheld_more or found.shown_more)
        return False
