"""Each module has `run(launcher, options) -> Findings`, and a section in docs/performance.md."""
