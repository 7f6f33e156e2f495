"""The facts that a decision needs: who owns a thing, and how the caller stands to it.

Start with `interface`. Each package here is one kernel's `Adapter`, which a profile names as its
`directory`; `ledger` is the base for kernels that record no owners. Beside the look-ups, an adapter
has hooks for the routes that a table cannot describe, a `Surveyor` for `check --upstream` and
`adopt`, and a `Verification` for `verify`.
"""
