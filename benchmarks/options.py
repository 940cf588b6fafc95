"""The benchmark's command line."""

import argparse
import os
from pathlib import Path

from benchmarks.peers.catalog import PEERS
from benchmarks.systems import MODES, Setup
from benchmarks.workloads import WORKLOADS, Work

FEATURES = ("functions", "checks", "commands", "outputs", "steering", "batches", "repositories")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Times Waybill, embedded and as a fleet. Any other group takes the place of the workloads, "
        "unless --workloads or --peers is given too.",
    )

    def numbers(group: argparse._ArgumentGroup, *options: tuple[str, int, str]) -> None:
        for name, default, meaning in options:
            group.add_argument(name, type=positive, default=default, metavar="N", help=f"{meaning} ({default})")

    what = parser.add_argument_group("what to measure")
    systems = [*MODES, *PEERS]
    what.add_argument("--systems", nargs="+", choices=systems, default=MODES, metavar="NAME", help=", ".join(systems))
    what.add_argument("--workloads", nargs="+", choices=WORKLOADS, metavar="NAME", help=", ".join(WORKLOADS))
    what.add_argument("--peers", action="store_true", help="add every peer to the systems")
    what.add_argument("--startup", action="store_true", help="how long commands take")
    what.add_argument("--scale", action="store_true", help="a step's cost and peak memory, in a large run")
    what.add_argument("--stored", action="store_true", help="a step's cost, in a large ledger")
    what.add_argument("--idle", action="store_true", help="each service's memory and CPU, while much work waits")
    what.add_argument(
        "--features", nargs="*", choices=FEATURES, metavar="NAME", help=f"through each interface: {', '.join(FEATURES)}"
    )
    what.add_argument("--all", action="store_true", help="every group, and the peers")
    what.add_argument("--json", action="store_true", help="print JSON, with every sample; the table goes to stderr")

    numbers(
        parser.add_argument_group("sizes"),
        ("--runs", Work.runs, "many: runs at once"),
        ("--depth", Work.depth, "many: steps in each run"),
        ("--width", Work.width, "wide: parallel steps"),
        ("--length", Work.length, "chain: steps"),
        ("--repeats", Work.repeats, "timings of each workload"),
        ("--startup-repeats", 11, "timings of each command"),
        ("--scale-steps", 50_000, "steps in the large run"),
        ("--stored-receipts", 1_000_000, "receipts in the large ledger, of --stored and --startup"),
        ("--idle-count", 10_000, "steps in the backlog, and runs that wait on people"),
        ("--idle-seconds", 6, "how long the services are watched"),
    )

    waybill = parser.add_argument_group("Waybill")
    numbers(
        waybill,
        ("--concurrency", Setup.concurrency, "attempts at once in each worker"),
        ("--orchestrators", Setup.orchestrators, "processes in the fleet"),
        ("--workers", Setup.workers, "processes in the fleet"),
    )
    waybill.add_argument(
        "--submit", choices=("batch", "each"), default=Setup.submit, help="one call for many runs (batch), or for each"
    )

    servers = parser.add_argument_group(
        "servers that are already running",
        "Any other is started. The benchmark's tables, runs and queues stay behind, so use a spare database and vhost.",
    )
    for name in ("--database-url", "--broker-url", "--redis-url"):
        servers.add_argument(name, metavar="URL")

    peers = parser.add_argument_group("peers", "What is not given is installed into a cache folder.")
    for name, variable, meaning in (
        ("--peers-env", "PEERS_ENV", "a virtual environment that has the peers; it is not changed"),
        ("--restate-server", "RESTATE_SERVER", "the program"),
    ):
        default = os.environ.get(variable) or None
        peers.add_argument(name, type=Path, default=default, metavar="PATH", help=f"{meaning} (${variable})")

    options = parser.parse_args()
    if options.all:
        options.peers = options.startup = options.scale = options.stored = options.idle = True
    if options.features == [] or (options.all and not options.features):
        options.features = FEATURES
    if options.workloads is None:
        others = options.startup or options.scale or options.stored or options.idle or options.features
        options.workloads = WORKLOADS if options.peers or not others else ()
    if options.peers:
        options.systems = [*options.systems, *PEERS]
    return options
