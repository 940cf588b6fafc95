"""The HTTP API: a thin layer over the table of operations."""
