"""A user of a fleet's HTTP API, who tries each orchestrator in turn until one answers."""

from contextlib import suppress
from uuid import uuid4

import httpx

from tests.fleet.waiting import PATIENCE_SECONDS, until


class Client:
    def __init__(self, urls, token):
        """`urls` gives those of the orchestrators that might answer now."""
        self._urls = urls
        headers = {"Authorization": f"Bearer {token}"}
        # Plain HTTP on loopback, so no certificates need loading.
        self._http = httpx.Client(headers=headers, timeout=30, trust_env=False, verify=False)

    def close(self):
        self._http.close()

    def is_ready(self, url):
        with suppress(httpx.TransportError):
            return self._http.get(f"{url}/readyz").is_success
        return False

    def try_call(self, operation, **request):
        """The response of the first orchestrator that is available, if any is."""
        for url in self._urls():
            with suppress(httpx.TransportError):
                if (response := self._http.post(f"{url}/v1/{operation}", json=request)).status_code != 503:
                    return response
        return None

    def call(self, operation, **request):
        response = until(lambda: self.try_call(operation, **request), f"an orchestrator to answer {operation}")
        assert response.is_success, f"{operation}: {response.status_code} {response.text}"
        return response.json()

    def submit(self, *steps, **plan):
        return self.call("submit", id=uuid4().hex[:12], plan={"steps": steps, **plan})["id"]

    def status(self, run):
        return self.call("status", run_id=run)

    def receipts(self, run):
        receipts = []
        while page := self.call("receipts", run_id=run, after=len(receipts))["receipts"]:
            receipts += page
        return receipts

    def await_step(self, run, step, state):
        def reached():
            found = self.status(run)["steps"].get(step)
            return found if found and found["state"] == state else None

        return until(reached, f"{run}/{step} to be {state}")

    def wait(self, run, state="COMPLETED", seconds=PATIENCE_SECONDS):
        """The run, once it has stopped in that state. Its receipts must add up to what is stored."""
        try:
            until(lambda: self.call("wait", run_id=run, seconds=2)["state"] != "RUNNING", f"{run} to stop", seconds)
        except TimeoutError as error:
            raise TimeoutError(f"{error}: {self.status(run)}") from None
        result = self.status(run)
        assert result["state"] == state, result
        replayed = self.call("replay", run_id=run)
        assert replayed["equal"], replayed
        return result
