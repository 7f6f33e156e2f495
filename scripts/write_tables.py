"""Rewrites the docs' tables of routes and of error codes from the source."""

import re
from pathlib import Path

from memwarden.cli.routes import as_markdown, rows_of
from memwarden.profiles.load import load_profile, locate, shipped_names
from memwarden.refusal import Reason

DOCS = Path(__file__).parents[1] / "docs"

page = DOCS / "routes.md"
introduction = page.read_text(encoding="utf-8").partition("## ")[0]
profiles = (load_profile(locate(name, Path())) for name in shipped_names())
tables = (as_markdown(list(rows_of(profile))) + "\n" for profile in profiles)
page.write_text(introduction + "\n".join(tables), encoding="utf-8")

page = DOCS / "reason-codes.md"
rows = "".join(
    f"| {each.status} | `{each.name}` | {each.meaning[0].upper()}{each.meaning[1:]} |\n"
    for each in sorted(Reason, key=lambda reason: reason.status)
)
text = re.sub(r"(?m)(^\| \d+ \| `.*\n)+", lambda _: rows, page.read_text(encoding="utf-8"))
page.write_text(text, encoding="utf-8")
