"""A run's reports as a matrix, as JSON and as JUnit's XML."""

from collections import defaultdict
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import typer

from memwarden.cli.common.terminal import inert, print_table
from memwarden.cli.verify.findings import LEFT_OUT, Report, Row, Verdict

_UNPROVEN = "no route showed the owner a marker, so nothing was proven"


def print_report(report: Report) -> None:
    _say(f"tenant {report.tenant} ({', '.join(report.profiles)})")
    if tried := [row for row in report.rows if row.is_tried]:
        print_table(
            ["Route", *(role.capitalize() for role in report.roles)],
            (
                [[row.route], *([row.outcomes.get(role, "-")] for role in report.roles)]
                for row in tried
            ),
        )
    untried = defaultdict(list)
    for row in report.untried if not report.obstacle else ():
        untried[_why(row)].append(row.route)
    if left_out := untried.pop(LEFT_OUT, None):
        untried["--route left them out"] = [f"{len(left_out)} routes"]
    _section("Not tried", [*report.gaps, *(f"{', '.join(r)}: {why}" for why, r in untried.items())])
    _section("Left behind", report.left)
    failures = [f"{row.route}: {each}" for row in report.rows for each in row.failures]
    _section("Failures", [*map(str, report.failures), *failures])
    _say(f"{report.tenant}: {_summary(report)}\n")


def _summary(report: Report) -> str:
    if report.verdict is Verdict.UNVERIFIED:
        return f"not verified: {report.obstacle or _UNPROVEN}"
    total, failed = len(report.rows), sum(bool(row.failures) for row in report.rows)
    tried = total - len(report.untried)
    extent = f"{report.requests} requests, {report.cache_hits} from the cache"
    if report.verdict is Verdict.HOLDS:
        return f"isolation holds on the {tried} of {total} routes that were tried ({extent})"
    cut_short = f"; then {report.obstacle}" if report.obstacle else ""
    return (
        f"isolation FAILS on {failed} of the {tried} routes that were tried ({extent}){cut_short}"
    )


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
                "failures": list(map(str, report.failures)),
                "not_tried": report.gaps,
                "left_behind": report.left,
                "requests": report.requests,
                "cache_hits": report.cache_hits,
                "routes": [
                    {
                        "route": row.route,
                        "outcomes": row.outcomes,
                        "failures": list(map(str, row.failures)),
                        "not_tried": None if row.is_tried else _why(row),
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
            (row.route, "failure", "; ".join(map(str, row.failures)))
            if row.failures
            else (row.route, None if row.is_tried else "skipped", _why(row))
            for row in report.rows
        ]
        cases += [("the owner's data", "failure", str(each)) for each in report.failures]
        cases += [(gap.partition(":")[0], "skipped", gap) for gap in report.gaps]
        if report.obstacle or report.verdict is Verdict.UNVERIFIED:
            cases.append(("the run", "error", report.obstacle or _UNPROVEN))
        suite = SubElement(root, "testsuite", name=inert(report.tenant), tests=str(len(cases)))
        for key, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(key, str(sum(kind == tag for _, kind, _ in cases)))
        for name, kind, message in cases:
            case = SubElement(suite, "testcase", classname=inert(report.tenant), name=inert(name))
            if kind:
                SubElement(case, kind, message=inert(message))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _why(row: Row) -> str:
    return row.untried or "the run ended first"


def _section(heading: str, lines: list[str]) -> None:
    if lines:
        _say(f"{heading}:")
    for line in lines:
        _say(f"  {line}")


def _say(line: str) -> None:
    typer.echo("\n".join(map(inert, line.split("\n"))))
