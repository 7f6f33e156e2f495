"""Who may do what. Values in, a decision out; no I/O and no clock."""
