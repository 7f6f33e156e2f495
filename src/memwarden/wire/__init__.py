"""Bytes to values and back. What is judged and what is sent come from one parse."""
