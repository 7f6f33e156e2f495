"""Every route of the kernel and the Panel, on data that was there before the gateway."""
