"""The learner beside PyTorch and JAX: the article's networks, the default agent, and layers of odd sizes.

python -m benchmarks.peers [--peer-python PYTHON] [--rounds 3] [--one-core]

Each contender runs in a process of its own, in turn, and its best round counts. TRADER_DEVICE=pocl times PoCL.
Where we run on an NVIDIA card the peers do too, and PyTorch also runs as CUDA graphs.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

TARGETS = {"act": 2, "update_1": 4, "update_64": 2, "update_256": 2, "default_update": 2, "odd_sizes_update": 2}
PEERS = {"cpu": ("JAX", "PyTorch"), "cuda": ("JAX", "PyTorch", "CUDA graphs")}
TRAINING_BARS = 40_000


def add_common_options(parser):
    parser.add_argument("--peer-python", default=sys.executable, help="an interpreter that has the peers")
    parser.add_argument("--one-core", action="store_true", help="pin to one core and count CPU time, on a busy machine")


def choose_clock(options):
    """The name of a function in `time`. Child processes inherit the pinning."""
    if not options.one_core:
        return "perf_counter"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    return "process_time"


def run_module(python, module, *arguments):
    command = [python, "-m", f"benchmarks.{module}", *map(str, arguments)]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))


def time_ours(clock):
    import numpy as np

    from trader.agents.ddpg.networks import new_learner
    from trader.agents.ddpg.settings import DdpgSettings
    from trader.agents.learner import Learner
    from trader.agents.learner_settings import LearnerSettings, Networks
    from trader.agents.learner_speed import random_transitions, time_article_networks
    from trader.compute.layers import Dense
    from trader.compute.timing import microseconds_per_call

    default = new_learner(DdpgSettings(), TRAINING_BARS, seed=0, replay_rows=TRAINING_BARS)
    hidden, output = (Dense(size=101, joined=True), Dense(size=37)), Dense(size=3, activation="sigmoid")
    odd = Networks(state_size=173, side_size=5, encoder=(Dense(size=59),), actor=(*hidden, output), critic=hidden)
    learners = {"default_update": default, "odd_sizes_update": Learner(odd, LearnerSettings(batch_size=100))}
    figures, described = time_article_networks(clock), {}
    for work, learner in learners.items():
        learner.remember(random_transitions(learner.networks, TRAINING_BARS, np.random.default_rng(0)))
        figures[work] = microseconds_per_call(learner.update, clock)
        described[work] = {"networks": learner.networks.model_dump(), "settings": learner.settings.model_dump()}
    return {"figures": figures, "device": default.device.name, "described": described}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_common_options(parser)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--ours", metavar="CLOCK", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.ours:
        print(json.dumps(time_ours(getattr(time, options.ours))))
        return

    clock, rounds = choose_clock(options), defaultdict(list)
    for _ in range(options.rounds):
        ours = run_module(sys.executable, "peers", "--ours", clock)
        rounds["trader"].append(ours["figures"])
        device = "cuda" if "NVIDIA" in ours["device"] else "cpu"
        for peer in PEERS[device]:
            arguments = peer, device, clock, json.dumps(ours["described"])
            rounds[peer].append(run_module(options.peer_python, "peer_networks", *arguments))

    print(f"{ours['device']}; microseconds{' of CPU time on one core' if options.one_core else ''}")
    print(f"{'':18}{''.join(f'{name:>12}' for name in rounds)}{'ratio':>8}{'target':>8}")
    for work, target in TARGETS.items():
        best = [min(figures[work] for figures in runs) for runs in rounds.values() if work in runs[0]]
        cells = "".join(f"{microseconds:12,.0f}" for microseconds in best)
        print(f"{work:18}{cells:{12 * len(rounds)}}{min(best[1:]) / best[0]:7.2f}×{target:7}×")


if __name__ == "__main__":
    main()
