"""A scripted command that is still at work when the picture is taken."""

import itertools
import subprocess
import time

subprocess.run(["waybill", "step", "progress", "Replaying Tuesday"], check=True)
for orders in itertools.count(1_000, 250):
    print(f"replayed {orders:,} orders, none charged twice", flush=True)
    time.sleep(0.5)
