"""Real orchestrators and workers on the test servers, for tests, benchmarks and the soak."""

from tests.fleet.harness import Fleet
from tests.fleet.services import Service
from tests.fleet.waiting import until

__all__ = ["Fleet", "Service", "until"]
