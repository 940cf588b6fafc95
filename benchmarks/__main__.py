import json
import sys
import time
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from benchmarks import report
from benchmarks.idle import measure_idle
from benchmarks.options import parse_options
from benchmarks.peers.catalog import PEERS
from benchmarks.peers.launching import measure_peer
from benchmarks.scale import measure_scale
from benchmarks.servers import Servers
from benchmarks.startup import measure_startup
from benchmarks.stored import measure_stored
from benchmarks.systems import MODES, Setup, as_the_command_does, running, team_folder
from benchmarks.workloads import Work, WrongResult, measure

# Those that need no shared server go first, so that none runs beside them.
ORDER = ("embedded", "langgraph", "dbos", "restate", "temporal", "fleet", "celery")


def measure_waybill(mode: str, setup: Setup, work: Work, servers: Servers) -> dict[str, Any]:
    urls = servers.fleet_urls() if mode == "fleet" else None

    async def figures() -> dict[str, Any]:
        with team_folder(setup) as folder:
            async with running(setup, folder, urls) as system:
                return await measure(system, work)

    fleet = f"over HTTP; processes: {setup.orchestrators} orchestrator, {setup.workers} worker."
    return {"figures": as_the_command_does(figures()), "note": fleet if urls else "on a SQLite file."}


def measure_all(options: Namespace) -> dict[str, Any]:
    work = Work(tuple(options.workloads), options.runs, options.depth, options.width, options.length, options.repeats)
    setup = Setup(options.concurrency, options.orchestrators, options.workers, options.submit)
    hardware, versions = report.hardware(), report.versions()
    systems, startup, scale, stored, idle, features = {}, {}, {}, {}, {}, {}
    if options.startup:
        _announce("start-up")
        startup = measure_startup(setup, options.startup_repeats, options.stored_receipts)
    if options.features:
        from benchmarks.features import measure_features  # it needs the MCP client and a browser

        _announce("features")
        features = measure_features(options.features)
    with Servers(options.database_url, options.broker_url, options.redis_url) as servers:
        for name in sorted(set(options.systems), key=ORDER.index):
            title = f"Waybill {name}" if name in MODES else PEERS[name].title
            if work.workloads:
                _announce(title)
                if name in MODES:
                    systems[title] = measure_waybill(name, setup, work, servers)
                else:
                    systems[title] = measure_peer(name, work, servers, options.peers_env, options.restate_server)
                    versions |= systems[title].pop("versions", {})
            if options.scale and name in MODES:
                _announce(f"{title} at scale")
                scale[title] = measure_scale(name, setup, servers, options.scale_steps, work.repeats)
            if options.stored and name in MODES:
                _announce(f"{title} on a large ledger")
                stored[title] = measure_stored(name, setup, servers, options.stored_receipts, work)
            if options.idle and name in MODES:
                _announce(f"{title}, idle")
                idle[title] = measure_idle(name, setup, servers, options.idle_count, options.idle_seconds)
    return {
        "systems": systems,
        "startup": startup,
        "scale": scale,
        "stored": stored,
        "idle": idle,
        "features": features,
        "stored_receipts": options.stored_receipts,
        "idle_seconds": options.idle_seconds,
        "work": asdict(work),
        "setup": asdict(setup),
        "startup_repeats": options.startup_repeats,
        "hardware": hardware,
        "versions": versions | servers.versions,
    }


def _announce(subject: str) -> None:
    print(f"{time.strftime('%X')} Measuring {subject}", file=sys.stderr)


def main() -> None:
    options = parse_options()
    try:
        results = measure_all(options)
    except WrongResult as error:
        sys.exit(f"wrong result: {error}")
    print(f"\n{report.render(results)}", file=sys.stderr if options.json else sys.stdout)
    if options.json:
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
