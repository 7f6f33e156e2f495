"""Runs the gateway in front of a real MemoryCore, and drives both with the official client."""
