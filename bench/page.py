"""Writes one part's findings into docs/performance.md, and leaves the rest of the page as it is."""

import re
from collections.abc import Iterable
from pathlib import Path

from bench.failure import Failure
from bench.goals import Goal, Verdict
from bench.report import Findings, table
from bench.servers import ROOT

PAGE = ROOT / "docs" / "performance.md"


def write(part: str, findings: Findings, page: Path = PAGE) -> None:
    text = page.read_text(encoding="utf-8")
    text = _replaced(text, part, "\n\n".join(findings.blocks))
    cells = [line.strip("| ").split("|") for line in _section(text, "goals")[1].splitlines()]
    earlier = {row[0].strip(): [cell.strip() for cell in row] for row in cells}
    rows = earlier | {verdict.goal.measure: _row(verdict) for verdict in findings.verdicts}
    goals = [rows.get(goal.measure) or _row(Verdict(goal, excuse="not run")) for goal in Goal]
    page.write_text(_replaced(text, "goals", _goals(goals)), encoding="utf-8")
    if findings.chart:
        page.with_suffix(".svg").write_text(findings.chart, encoding="utf-8")


def verdicts_table(verdicts: Iterable[Verdict]) -> str:
    return _goals(map(_row, verdicts))


def _goals(rows: Iterable[list[str]]) -> str:
    return table(["Side by side in one run", "Ratio (by round)", "At most", ""], rows, words=(0, 3))


def _row(verdict: Verdict) -> list[str]:
    return [verdict.goal.measure, verdict.figure, str(verdict.goal.at_most), verdict.outcome]


def _section(text: str, name: str) -> re.Match[str]:
    if found := re.search(rf"<!-- bench: {name} -->\n(.*?)<!-- end -->", text, re.DOTALL):
        return found
    raise Failure(f"the page has no <!-- bench: {name} --> and <!-- end -->")


def _replaced(text: str, name: str, content: str) -> str:
    start, end = _section(text, name).span(1)
    return f"{text[:start]}\n{content}\n\n{text[end:]}"
