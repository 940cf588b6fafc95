"""The rules: state, event and time in; receipts and envelopes out. No I/O, clock or randomness."""
