"""How much of a known edge the agent takes, through `trader train` and `trader replay`.

python -m benchmarks.learning [edges] [online] [settings] [--peer-python PYTHON]

Each market is generated afresh for each seed, trained on up to 2022 and replayed from there. Figures are medians over
the seeds. `edges` also trains Stable-Baselines3's TD3 on the same simulator, for as long as our training took.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from statistics import mean, median

import pandas as pd
import tomli_w

from trader.market.export import write_bars
from trader.market.generated import generate_market

SEEDS, UNSEEN = range(1, 6), "2022-01-01"
EDGES = ("trend", "revert", "clock")
VARIANTS = {
    "Defaults": {},
    "TD3: twin critics, `actor_delay = 2`, `target_noise = 0.1`": {
        "twin_critics": True,
        "actor_delay": 2,
        "target_noise": 0.1,
    },
    "`discount = 0`": {"discount": 0},
    "`drift_discount = 1`": {"drift_discount": 1},
    "`remove_luck = false`": {"remove_luck": False},
}
ONE_THREAD = os.environ | dict.fromkeys(["TRADER_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
scratch = tempfile.TemporaryDirectory()


def run(*words, python=sys.executable):
    command = [python, "-m", *map(str, words)]
    return json.loads(subprocess.run(command, env=ONE_THREAD, capture_output=True, check=True).stdout)


def each_seed(work):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, SEEDS))


@cache
def market(kind, seed):
    """The file, and the Sharpe ratio of an oracle that knows the drift."""
    (bars, oracle), path = generate_market(kind, seed), Path(scratch.name, f"EURUSD_H1_generated_{kind}{seed}.csv")
    write_bars(bars, path)
    return path, oracle


@cache
def trained(kind, seed, variant, mode):
    folder = Path(tempfile.mkdtemp(dir=scratch.name))
    (folder / "config.toml").write_text(tomli_w.dumps({"ddpg": VARIANTS[variant], "account": {"mode": mode}}))
    common, started = (market(kind, seed)[0], "--config", folder / "config.toml", "--json"), time.monotonic()
    run("trader", "train", *common, "--to", UNSEEN, "--seed", seed, "--out", folder / "model.safetensors")
    return folder, common, time.monotonic() - started


@cache
def replayed(kind, seed, variant="Defaults", mode="hedging", learn=False):
    folder, common, seconds = trained(kind, seed, variant, mode)
    options = "--model", folder / "model.safetensors", "--from", UNSEEN, "--out", folder, *["--learn"] * learn
    result = run("trader", "replay", *common, *options)
    equity = pd.read_csv(folder / "equity.csv", parse_dates=["time"]).query("time >= '2023'")["equity"].pct_change()
    sharpe, last_year = result["sharpe"] or 0, equity.mean() / (equity.std() or 1) * 6240**0.5
    return result | {"seconds": seconds, "share": sharpe / (market(kind, seed)[1] or 1), "2023": last_year}


def middle(figure, kind, *variant, **options):
    return median(result[figure] for result in each_seed(lambda seed: replayed(kind, seed, *variant, **options)))


def edges(peer_python):
    print("| Market | Oracle | Ours | Share of the oracle's | Training | Stable-Baselines3 TD3 |\n" + "|---" * 6 + "|")
    for kind in EDGES:
        sharpe, share, seconds = (middle(figure, kind) for figure in ("sharpe", "share", "seconds"))

        def peer(seed, kind=kind, seconds=seconds):
            return run("benchmarks.sb3_td3", market(kind, seed)[0], UNSEEN, seconds, seed, python=peer_python)["sharpe"]

        oracle, theirs = median(market(kind, seed)[1] for seed in SEEDS), median(each_seed(peer))
        print(f"| `{kind}` | {oracle:.1f} | {sharpe:.1f} | {share:.0%} | {seconds:.0f} s | {theirs:.1f} |", flush=True)
    returns = each_seed(lambda seed: f"{replayed('noise', seed)['return']:+.1%}")
    print(f"\nReturns on noise: {', '.join(returns)}\n")


def online():
    print("| Sharpe ratio | Frozen | Learning |\n|---|---|---|")
    for label, figure, kind in (("`flip`, over 2023", "2023", "flip"), ("`trend`, over both years", "sharpe", "trend")):
        print(f"| {label} | {middle(figure, kind):.1f} | {middle(figure, kind, learn=True):.1f} |", flush=True)
    print()


def settings():
    print("| Share of the oracle's Sharpe ratio | Hedging | Netting |\n|---|---|---|")
    for variant in VARIANTS:
        shares = [mean(middle("share", kind, variant, mode) for kind in EDGES) for mode in ("hedging", "netting")]
        print(f"| {variant} | {shares[0]:.0%} | {shares[1]:.0%} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["edges", "online", "settings"])
    parser.add_argument("--peer-python", default=sys.executable, help="an interpreter that has the peers")
    options = parser.parse_args()
    for part in options.parts:
        {"edges": lambda: edges(options.peer_python), "online": online, "settings": settings}[part]()


if __name__ == "__main__":
    main()
