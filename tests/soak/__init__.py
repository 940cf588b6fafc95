"""Many steps through many real faults, judged by what agents really did. Run `python -m tests.soak --help`."""
