"""Rewrites the tables of docs/routes.md from the shipped profiles."""

from pathlib import Path

from memwarden.cli.routes import as_markdown, rows_of
from memwarden.profiles.load import load_profile, locate, shipped_names

page = Path(__file__).parents[1] / "docs" / "routes.md"
introduction = page.read_text(encoding="utf-8").partition("## ")[0]
profiles = (load_profile(locate(name, Path())) for name in shipped_names())
tables = (as_markdown(list(rows_of(profile))) + "\n" for profile in profiles)
page.write_text(introduction + "\n".join(tables), encoding="utf-8")
