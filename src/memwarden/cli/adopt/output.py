"""What a run did or would do, as lines and as JSON."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from memwarden.cli.adopt.copies import Copy
from memwarden.cli.adopt.run import Outcome
from memwarden.cli.adopt.writers import NameOf, Step
from memwarden.cli.common.inventory import thing_as_json

_DONE = {"adopt": "adopted", "replace": "replaced", "release": "released", "copy": "copied"}


def as_json(outcome: Outcome) -> dict[str, Any]:
    return {
        "applied": outcome.applied,
        "claims": [_step_as_json(step) for step in outcome.steps],
        "left": [thing_as_json(thing) | {"cause": cause} for thing, cause in outcome.left],
        "copies": [
            thing_as_json(copy.space)
            | {"writer": copy.writer, "owner": copy.owner}
            | {"messages": copy.messages, "cause": copy.obstacle}
            for copy in outcome.copies
        ],
        "errors": [{"row": each.row, "cause": each.cause} for each in outcome.mistakes],
    }


def as_lines(outcome: Outcome) -> Iterator[str]:
    for step in outcome.steps:
        if step.verb != "keep":
            yield f"{step.verb} {step.proposal.thing}: {_change(step, outcome.name_of)}"
            yield from (f"  warning: {warning}" for warning in step.proposal.warnings)
    for thing, cause in outcome.left:
        yield f"leave {thing}: {cause}"
    yield from (_copy(copy, outcome.name_of) for copy in outcome.copies)


def summary(outcome: Outcome) -> str:
    counts = Counter[str](step.verb for step in outcome.steps)
    kept = counts.pop("keep", 0)
    counts["copy"] = sum(copy.messages for copy in outcome.copies)
    unit = "message" if any(copy.writer for copy in outcome.copies) else "item"
    changes = [
        f"{_DONE[verb] if outcome.applied else f'would {verb}'} {count}"
        + f" {unit}(s)" * (verb == "copy")
        for verb, count in counts.items()
        if count
    ]
    parts = [", ".join(changes) or "nothing to change"]
    parts += [f"{kept} already so"] if kept else []
    parts += [f"{len(outcome.left)} left without an owner"] if outcome.left else []
    parts += ["nothing was changed"] if changes and not outcome.applied else []
    return "; ".join(parts)


def _previous_owner(step: Step) -> str | None:
    return step.held.owner if step.held else step.proposal.present_owner


def _change(step: Step, name_of: NameOf) -> str:
    claim = step.proposal.claim
    before = f"from {name_of(str(_previous_owner(step)))}" if step.verb != "adopt" else ""
    after = f"to {name_of(claim.owner)}" if step.verb != "release" else ""
    filed = f", filed under {claim.filed_under}" if claim.filed_under else ""
    return f"{before} {after}{filed}".strip()


def _copy(copy: Copy, name_of: NameOf) -> str:
    if copy.obstacle:
        return f"cannot copy {copy.space}, messages of {copy.writer}: {copy.obstacle}"
    owner = name_of(str(copy.owner))
    if copy.writer is None:
        return f"copy {copy.space}: {copy.messages} new item(s) to {owner}"
    return f"copy {copy.space}: {copy.messages} new message(s) of {copy.writer} to {owner}"


def _step_as_json(step: Step) -> dict[str, Any]:
    proposal = step.proposal
    return thing_as_json(proposal.thing) | {
        "action": step.verb,
        "row": proposal.row,
        "owner": proposal.claim.owner or None,
        "filed_under": proposal.claim.filed_under,
        "previous_owner": _previous_owner(step),
        "warnings": list(proposal.warnings),
    }
