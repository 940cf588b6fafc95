"""Large values and files, by SHA-256."""
