"""A kernel's whole open surface as data, and the rewriting and filtering that it calls for."""
