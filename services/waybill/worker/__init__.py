"""The service that runs agents. It holds no database login."""
