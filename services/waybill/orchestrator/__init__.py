"""The service that keeps the facts."""
