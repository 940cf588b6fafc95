"""Tries docker-compose.yml for real. It needs Docker and Python, and nothing installed."""
