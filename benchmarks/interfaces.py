"""Each way to use Waybill, as a user would. One that lacks a feature lacks its method."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx
import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from waybill import Waybill

from tests.cli.support import TOKEN, Project

Plan = dict[str, Any]
HEADERS = {"Authorization": f"Bearer {TOKEN}"}


class Cli:
    """With no server, so each figure includes starting the command and its agents."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def call(self, *arguments: str) -> str:
        return self._project.run(*arguments, WAYBILL_URL="", WAYBILL_TOKEN="", WAYBILL_HOME="cli-home").out

    def run(self, run_id: str, plan: Plan) -> Any:
        return _value(self.call("run", self._project.write("plan.json", plan), "--id", run_id, "--quiet"))

    def replan(self, run_id: str, plan: Plan) -> Any:
        self.call("replan", run_id, self._project.write("plan.json", plan), "--yes")
        return _value(self.call("wait", run_id, "--quiet"))

    def status(self, run_id: str) -> str:
        return self.call("status", run_id).partition("\n")[0].rpartition(" ")[2]

    def replay(self, run_id: str) -> bool:
        return json.loads(self.call("replay", run_id, "--json"))["equal"]

    def export(self, run_id: str, folder: Path) -> None:
        self.call("export", run_id, "--to", str(folder))


def _value(printed: str) -> Any:
    return int(printed) if printed[:1].isdigit() else printed.removesuffix("\n")


class Python:
    def __init__(self, stack: ExitStack, folder: Path, agents: dict[str, Any]) -> None:
        waybill = Waybill(team=folder / "waybill.yaml", agents=agents, home=folder / "python-home")
        self._waybill = stack.enter_context(waybill)

    def run(self, run_id: str, plan: Plan) -> Any:
        return self._waybill.run(plan, id=run_id).output

    def replan(self, run_id: str, plan: Plan) -> Any:
        self._waybill.replan(run_id, plan, confirmed=True)
        return self._waybill.wait(run_id).output

    def status(self, run_id: str) -> str:
        return self._waybill.status(run_id).state

    def export(self, run_id: str, folder: Path) -> None:
        self._waybill.export(run_id, folder)


class Http:
    def __init__(self, stack: ExitStack, url: str) -> None:
        self._api = stack.enter_context(httpx.Client(base_url=url, headers=HEADERS, timeout=300, trust_env=False))

    def _post(self, operation: str, **body: Any) -> Any:
        return self._api.post(f"/v1/{operation}", json=body).raise_for_status().json()

    def _output(self, run_id: str) -> Any:
        while (result := self._post("wait", run_id=run_id))["state"] == "RUNNING":
            pass
        if reference := result.get("output_ref"):
            return self._api.get(f"/v1/artifacts/{reference['sha256']}").raise_for_status().json()
        return result["output"]

    def run(self, run_id: str, plan: Plan) -> Any:
        self._post("submit", id=run_id, plan=plan)
        return self._output(run_id)

    def replan(self, run_id: str, plan: Plan) -> Any:
        self._post("replan", run_id=run_id, plan=plan, confirmed=True)
        return self._output(run_id)

    def status(self, run_id: str) -> str:
        return self._post("status", run_id=run_id)["state"]

    def replay(self, run_id: str) -> bool:
        return self._post("replay", run_id=run_id)["equal"]


class Mcp:
    def __init__(self, stack: ExitStack, url: str) -> None:
        self._portal = stack.enter_context(start_blocking_portal())
        wrap = self._portal.wrap_async_context_manager
        http = stack.enter_context(wrap(httpx2.AsyncClient(headers=HEADERS, trust_env=False, timeout=300)))
        self._client = stack.enter_context(wrap(Client(streamable_http_client(f"{url}/mcp", http_client=http))))

    def _call(self, tool: str, **arguments: Any) -> str:
        return self._portal.call(self._client.call_tool, tool, arguments).content[0].text

    def run(self, run_id: str, plan: Plan) -> Any:
        """Of a long output it reads one page, and takes the rest to be more of the last character."""
        self._call("submit_plan", id=run_id, plan=plan)
        while self.status(run_id, wait_seconds=45) == "RUNNING":
            pass
        page, _, more = self._call("get_output", run_id=run_id).partition("\n[")
        return page + page[-1] * int(more.split()[0]) if more else _value(page)

    def status(self, run_id: str, **options: Any) -> str:
        return json.loads(self._call("get_run", run_id=run_id, **options))["state"]
