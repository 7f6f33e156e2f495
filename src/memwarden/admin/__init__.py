"""The gateway's own operations. Its API and the commands run the same ones.

`operations` lists them. Each is a plain function of a `context`, and its type hints and docstring
are also its OpenAPI description.
"""
