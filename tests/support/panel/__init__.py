"""A stand-in for TencentDB Agent Memory's MemoryPanel, the web console in front of the kernel.

It answers as the real one does, faults included; each deliberate one is marked "Fault:".
"""

from .app import create_panel

__all__ = ["create_panel"]
