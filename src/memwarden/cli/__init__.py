"""The `memwarden` command."""
