"""Git repositories, on the worker's side. Git runs in the worker itself, so no agent needs the repository's login."""
