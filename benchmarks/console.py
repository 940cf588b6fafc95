"""How long the console takes to open a large run: python -m benchmarks.console"""

import argparse
import statistics
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import BrowserContext

from benchmarks import report
from benchmarks.options import positive
from tests.cli.support import TOKEN, Project, step, team
from tests.console.chromium import chromium

# From the start of navigation until the frame that shows the element has been painted.
WATCH = """
localStorage.setItem("waybill.credential", %r);
window.shownAt = new Promise((resolve) => {
  const painted = () => setTimeout(() => resolve(performance.now()));
  const look = () => (document.querySelector(%r) ? painted() : requestAnimationFrame(look));
  look();
});
"""


def plans(count: int) -> dict[str, list[dict]]:
    """By the ids of their runs."""
    side_by_side = [step(f"s{number}", "echo", wait_for=[]) for number in range(count - 1)]
    return {
        "fan-out": [step("each", "echo", for_each=list(range(count)))],
        "side-by-side": [*side_by_side, step("join", "echo", wait_for=[each["id"] for each in side_by_side])],
        "chain": [step(f"s{number}", "echo") for number in range(count)],
    }


def cpu_ms() -> float:
    """Of the server and the browser together."""
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])  # with its children that have ended
    return 1000 * total


def opening(context: BrowserContext, url: str, selector: str) -> tuple[float, float]:
    """Milliseconds on the clock, and of CPU, which other work on the machine changes less."""
    with context.new_page() as page:
        page.add_init_script(WATCH % (TOKEN, selector))
        page.wait_for_timeout(1000)  # for the new tab to settle
        before = cpu_ms()
        page.goto(url, wait_until="commit")
        return page.evaluate("window.shownAt"), cpu_ms() - before


def cell(openings: list[tuple[float, float]]) -> str:
    clock, cpu = map(statistics.median, zip(*openings, strict=True))
    return f"{clock:,.0f} ({cpu:,.0f})"


def fill(project: Project, runs: dict[str, list[dict]]) -> None:
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=project.url, headers=headers, timeout=90, trust_env=False) as api:
        for run_id, steps in runs.items():
            api.post("/v1/submit", json={"id": run_id, "plan": {"steps": steps}}).raise_for_status()
            while (state := api.post("/v1/wait", json={"run_id": run_id}).json()["state"]) == "RUNNING":
                pass
            if state != "COMPLETED":
                raise SystemExit(f"run {run_id} is {state}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.console")
    parser.add_argument("--steps", type=positive, default=5_000)
    parser.add_argument("--repeats", type=positive, default=5)
    options = parser.parse_args()
    runs = plans(options.steps)
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        project = Project(Path(scratch))
        project.write("waybill.yaml", team("echo"))
        try:
            first = project.serve("up")
            fill(project, runs)
            first.terminate()
            first.wait()
            project.serve("up", WAYBILL_URL="")  # which has compiled no plan yet
            print(f"| {options.steps:,} steps | Graph, first time | Graph | Timeline |\n|---|--:|--:|--:|")
            for run_id in runs:
                url, repeats = f"{project.url}/#/runs/{run_id}", range(options.repeats)
                with browser.new_context() as context:  # with an empty cache
                    cold = opening(context, url, ".box")
                    graph = [opening(context, url, ".box") for _ in repeats]
                    timeline = [opening(context, f"{url}/timeline", ".lane") for _ in repeats]
                print(f"| {run_id} | {cell([cold])} | {cell(graph)} | {cell(timeline)} |", flush=True)
        finally:
            project.close()
        print(f"\nIn ms, with CPU time in brackets. Chromium {browser.version}; {report.hardware()}")


if __name__ == "__main__":
    main()
