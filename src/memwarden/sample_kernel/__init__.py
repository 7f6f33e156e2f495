"""A small stand-in for TencentDB Agent Memory's MemoryCore, for the demo and the tests.

It answers as the real kernel does, faults included; each deliberate one is marked "Fault:".
It is exactly as unsafe to share as the original, so serve it on loopback only.
"""

from .app import create_kernel

__all__ = ["create_kernel"]
