"""The `memwarden` command.

`main` lists the commands. Each is one module, or one package that starts at its `command`.
"""
