"""Stored users: their accounts, memberships, links and tokens."""
