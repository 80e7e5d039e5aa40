"""`make bench`: us and the peers in turn. Keep the machine otherwise idle; it takes about 20 minutes."""

import os
import subprocess
import sys

from trader.compute.device import matching_devices
from trader.compute.device_settings import DeviceSettings


def run(title, *words, **environment):
    print(f"\n## {title}\n", flush=True)
    subprocess.run([sys.executable, "-m", *words], env=os.environ | environment, check=True)


run("The processor's peak", "benchmarks.peak")
run("Networks", "benchmarks.peers")
if matching_devices(DeviceSettings(name="pocl")):
    run("Networks on PoCL", "benchmarks.peers", "--rounds", "1", TRADER_DEVICE="pocl")
run("Pendulum-v1", "benchmarks.pendulum")
run("Broker and replay", "benchmarks.replay")
run("The daemon", "benchmarks.daemon")
run("Commands", "benchmarks.commands")
