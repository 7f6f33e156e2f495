"""`memwarden verify`: tries each open route as people who may use it, and who may not.

`command` turns the flags into `options`, and starts a `run` for each tenant. A run sets up a
`gateway`, its `users` and a fixture of marked data: an adapter's own, or the `generic_fixture`.
It then goes through the `phases`. In each, `attempts` says who asks what, `requests` builds that
from a route's rule and the adapter's `probes`, a `connection` sends it, and the `evaluator` writes
what came of it into the `report`, which `output` prints.
"""
