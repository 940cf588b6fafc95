"""Metrics and traces. Their libraries are imported only by a scrape, or when traces are on."""
