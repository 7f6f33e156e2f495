"""Imports many people at once: planned in memory, and then written in a few statements."""

from memwarden.admin.context import RootContext
from memwarden.admin.user_import.plan import Plan
from memwarden.admin.user_import.rows import Import, Report
from memwarden.admin.user_import.store import read_people, write_people
from memwarden.refusal import Reason, Refusal
from memwarden.state.changes import changing_people

MAX_ERRORS = 100


def import_users(root: RootContext, batch: Import) -> Report:
    """Add users, memberships and links: all of them, or none. A dry run lists the mistakes."""
    plan = Plan(root.settings, batch.rows)
    if batch.dry_run:
        with root.database.connected() as db:
            plan.compare(read_people(db))
    else:
        with changing_people(root.database) as db:
            plan.compare(read_people(db))
            if plan.mistakes:
                first = min(plan.mistakes)
                raise Refusal(
                    Reason.BAD_FIELD,
                    f"{len(plan.mistakes)} mistake(s), the first in row {first.row}, "
                    f"{first.column}; dry_run lists them",
                )
            write_people(db, plan.changes)
    return Report(
        applied=not batch.dry_run,
        rows=len(batch.rows),
        added=plan.changes.counted(),
        error_count=len(plan.mistakes),
        errors=sorted(plan.mistakes)[:MAX_ERRORS],
    )
