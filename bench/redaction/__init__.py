"""How well and how fast secrets are removed: `python -m bench.redaction --help`."""
