"""Timings of Waybill and its peers. See `python -m benchmarks --help`."""
