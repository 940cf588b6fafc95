"""Replays one seed with its trace, or runs many."""

import argparse
import gc
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.simulator.coverage import EXPECTED
from tests.simulator.seeds import simulate, simulate_many

CHUNK = 100


def _collect_seldom():
    gc.freeze()
    gc.set_threshold(50_000)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulator", description=__doc__)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--seed", type=int, help="replay this seed, and print its trace")
    which.add_argument("--seeds", type=int, help="run this many, and print their coverage")
    parser.add_argument("--first", type=int, default=0, help="the first of the many (default: 0)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes (default: one for each core)")
    options = parser.parse_args()
    if options.seed is not None:
        simulate(options.seed, print)
        print("every invariant held")
        return 0

    began, seeds = time.monotonic(), range(options.first, options.first + options.seeds)
    failures, counts = [], Counter(dict.fromkeys(EXPECTED, 0))
    with ProcessPoolExecutor(options.jobs, initializer=_collect_seldom) as pool:
        for failed, seen in pool.map(simulate_many, (seeds[at : at + CHUNK] for at in range(0, len(seeds), CHUNK))):
            failures += failed
            counts.update(seen)
            for failure in failed:
                print(failure, flush=True)
    for name, count in sorted(counts.items()):
        print(f"{count:>10,}  {name}")
    cpu_ms = 1000 * (os.times().children_user + os.times().children_system) / max(len(seeds), 1)
    print(
        f"{len(seeds):,} seeds, {len(failures)} failed, {time.monotonic() - began:.0f} s, {cpu_ms:.1f} ms of CPU each"
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
