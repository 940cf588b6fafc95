import argparse
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.servers import Postgres, RabbitMQ, Redis
from tests.soak.faults import WEIGHTS, deal
from tests.soak.soak import Soak, new_fleet


def main():
    parser = argparse.ArgumentParser("python -m tests.soak", description="Take a real fleet through real faults.")
    parser.add_argument("--steps", type=int, default=50_000, help="at least so many")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="fixes plans and faults, not timing")
    parser.add_argument("--lease", type=float, default=3, help="in seconds")
    parser.add_argument("--only", action="append", choices=WEIGHTS, metavar="FAULT", help="this kind; repeatable")
    options = parser.parse_args()
    dealer = random.Random(options.seed)
    kinds = dealer.choices(options.only, k=options.faults) if options.only else deal(options.faults, dealer)

    folder, began = Path(tempfile.mkdtemp(prefix="waybill-soak-")), time.monotonic()
    with Postgres() as postgres, RabbitMQ() as rabbitmq, Redis() as redis:
        print(f"seed {options.seed}, RabbitMQ {rabbitmq.version}. Logs and facts stay in {folder} if it fails")
        servers = postgres, rabbitmq, redis
        with new_fleet(folder, servers, options.lease) as fleet:
            soak = Soak(fleet, servers, options.seed)
            soak.run(options.steps, kinds)
            status = soak.report(soak.check())
    print(f"\n{'FAILED' if status else 'passed'} in {time.monotonic() - began:.0f} s")
    if not status:
        shutil.rmtree(folder)
    return status


sys.exit(main())
