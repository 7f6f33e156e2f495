"""Surveys a kernel that was in use before the gateway came."""
