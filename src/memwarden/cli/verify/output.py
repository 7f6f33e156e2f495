"""A run's reports as a matrix, as JSON and as JUnit's XML."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from memwarden.cli.common.terminal import inert, print_table, say
from memwarden.cli.verify.report import Report, Row, Verdict
from memwarden.directory.verification import Role


def print_report(report: Report) -> None:
    say(f"tenant {report.tenant} ({', '.join(report.profiles)})")
    if shown := [row for row in report.rows if _was_tried(row)]:
        print_table(
            ["Route", *(role.capitalize() for role in report.roles)],
            (
                [[row.route], *([row.outcomes.get(role, "-")] for role in report.roles)]
                for row in shown
            ),
        )
    if not report.obstacle:
        weak = ((str(row.refusals_only), row.route) for row in report.refusals_only)
        _section("Proved by refusals alone", _by_cause(weak, report))
        unproved = _by_cause(((str(row.unproved), row.route) for row in report.unproved), report)
        _section("Not proved", [*report.gaps, *unproved])
    _section("Left behind", report.left)
    failures = [f"{row.route}: {each}" for row in report.rows for each in _failures(row)]
    _section("Failures", [*report.failures, *failures])
    if report.obstacle or report.verdict is not Verdict.FAILS:
        _section("Not verified, because", report.why_unverified)
    say(f"{report.tenant}: {_summary(report)}", "")


def as_json(reports: list[Report], verdict: Verdict, *, bare: bool) -> dict[str, Any]:
    return {
        "verdict": verdict,
        "bare": bare,
        "tenants": [
            {
                "tenant": report.tenant,
                "profiles": report.profiles,
                "verdict": report.verdict,
                "summary": _summary(report),
                "failures": report.failures,
                "not_verified": report.why_unverified,
                "not_proved": report.gaps,
                "left_behind": report.left,
                "requests": report.requests,
                "cache_hits": report.cache_hits,
                "routes": [
                    {
                        "route": row.route,
                        "outcomes": row.outcomes,
                        "failures": _failures(row),
                        "not_proved": None if row.failures else row.unproved,
                        "refusals_only": None if row.failures else row.refusals_only,
                    }
                    for row in report.rows
                ],
            }
            for report in reports
        ],
    }


def as_junit(reports: list[Report]) -> bytes:
    root = Element("testsuites", name="memwarden verify")
    for report in reports:
        cases: list[tuple[str, str | None, str]] = [
            (row.route, "failure", "; ".join(_failures(row)))
            if row.failures
            else (row.route, "skipped" if row.unproved else None, row.unproved or "")
            for row in report.rows
        ]
        cases += [("the owner's data", "failure", each) for each in report.failures]
        cases += [(gap.partition(":")[0], "skipped", gap) for gap in report.gaps]
        cases += [("the run", "error", each) for each in report.why_unverified]
        suite = SubElement(root, "testsuite", name=inert(report.tenant), tests=str(len(cases)))
        for key, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(key, str(sum(kind == tag for _, kind, _ in cases)))
        for name, kind, message in cases:
            case = SubElement(suite, "testcase", classname=inert(report.tenant), name=inert(name))
            if kind:
                SubElement(case, kind, message=inert(message))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _summary(report: Report) -> str:
    total, failed = len(report.rows) + report.left_out, sum(bool(r.failures) for r in report.rows)
    extent = f"({report.requests} requests, {report.cache_hits} from the cache)"
    if report.verdict is Verdict.FAILS:
        return (
            f"isolation FAILS{f' on {failed} of {len(report.rows)} routes' * bool(failed)} {extent}"
        )
    if report.verdict is Verdict.UNVERIFIED:
        return f"not verified {extent}"
    proved = len(report.rows) - len(report.unproved)
    rest = f", {len(report.refusals_only)} by refusals alone" * bool(report.refusals_only)
    rest += f"; {total - proved} not proved" * (proved < total)
    return f"isolation holds on {proved} of {total} routes{rest} {extent}"


def _was_tried(row: Row) -> bool:
    return bool(row.failures or row.outcomes.keys() & {Role.OWNER, Role.UNLISTED})


def _by_cause(pairs: Iterable[tuple[str, str]], report: Report) -> list[str]:
    return [
        f"{'every route' if len(routes) == len(report.rows) > 1 else ', '.join(routes)}: {why}"
        for why, routes in _grouped(pairs).items()
    ]


def _failures(row: Row) -> list[str]:
    details = _grouped((each.detail, each.role) for each in row.failures)
    return [f"{', '.join(roles)} {detail}" for detail, roles in details.items()]


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def _section(heading: str, lines: list[str]) -> None:
    if lines:
        say(f"{heading}:", *(f"  {line}" for line in lines))
