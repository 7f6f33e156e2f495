"""Typed settings, and errors that name the file, the key and the cause."""
