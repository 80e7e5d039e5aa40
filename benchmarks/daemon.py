"""The live daemon through the bridge and the simulated terminal: from bar to order, and at rest.

python -m benchmarks.daemon [BARS]

The clock starts when the answer that shows a new bar reaches the daemon, and stops when the bridge has the order. In
between lie the state, the actor, the guard and the durable write of the order's intent. On some bars, so do exits
that have come due, each of which waits for the terminal's answer.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from tests.live.faults import BUSY, LOOSE_LIMITS
from tests.live.rig import TOKEN, Rig
from tests.support import EURUSD, at
from trader.market.export import write_bars
from trader.market.generated import generate_market
from trader.research.training import train
from trader.trading.config import TradingConfig

START, IDLE_SECONDS = "2023-01-02", 60
POLL_SECONDS = 0.05  # As with the default second, one poll is over before the scheduler wakes for the next.
# Loaded by the daemon and the bridge as they start, so that neither needs code for being timed.
PROBES = """
import json, os, time
from trader.bridge.server import Application
from trader.broker.link import Link

def note(kind, *figures):
    with open("moments.jsonl", "a") as file:
        print(json.dumps([kind, *figures]), file=file)

call, order = Link.call, Application._order
seen = [None, 0.0, 0]

def timed_call(self, operation, **arguments):
    result = call(self, operation, **arguments)
    if operation == "snapshot" and (tail := result["tails"].get("EURUSD")) and tail[-1][0] != seen[0]:
        seen[:] = tail[-1][0], time.monotonic(), 0
    if operation == "order" and "position" in arguments["request"]:
        seen[2] += 1
    elif operation == "order":
        note("seen", *seen[1:])
    return result

def timed_order(self, given):
    moment, answer = time.monotonic(), order(self, given)
    if "position" not in given["request"]:
        note("received", moment)
    return answer

Link.call, Application._order = timed_call, timed_order
"""


def print_delays(notes):
    (seen, exits), (received,) = (
        np.array([figures for kind, *figures in notes if kind == each]).T for each in ("seen", "received")
    )
    delays_ms = 1000 * (received - seen)
    for title, chosen in {"all": exits >= 0, "no exit due": exits == 0, "after exits": exits > 0}.items():
        median, high = np.percentile(delays_ms[chosen], [50, 99])
        figures = f"median {median:.1f} ms, 99th percentile {high:.1f} ms"
        print(f"Bar to order, {title} ({chosen.sum():,} orders): {figures}", flush=True)


def main(bar_count=3000):
    with tempfile.TemporaryDirectory(dir=".") as name:  # /tmp may be in memory, where a sync costs nothing.
        folder, (bars, _) = Path(name).resolve(), generate_market("trend", 0, end="2025-01-01")
        write_bars(bars, folder / "EURUSD_H1.csv")
        train(TradingConfig(), EURUSD, bars.between(None, at(START))).save(folder / "model.safetensors")
        (folder / "sitecustomize.py").write_text(PROBES)
        os.environ.update(PYTHONPATH=str(folder), TRADER_BRIDGE_TOKEN=TOKEN)
        settings = {"ddpg": BUSY, "risk": LOOSE_LIMITS}
        with Rig(folder, ["EURUSD_H1.csv"], START, daemon={"poll_seconds": POLL_SECONDS}, **settings) as rig:
            rig.start_daemon("--model", "model.safetensors")
            rig.polls()
            rig.play(bar_count)
            rig.stop(rig.daemon)
            print_delays([json.loads(line) for line in (folder / "moments.jsonl").read_text().splitlines()])

            rig.configure(**settings, daemon={})
            rig.start_daemon()
            rig.polls(3)
            rig.play(2)
            daemon = psutil.Process(rig.daemon.pid)
            daemon.cpu_percent()
            time.sleep(IDLE_SECONDS)
            print(f"At rest: {daemon.cpu_percent():.2f}% of a core, {daemon.memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
