"""Runs `trader evaluate` on each market named, and prints a Markdown table row for each.

    python benchmarks/verdicts.py trend revert clock noise:1 noise:2
    python benchmarks/verdicts.py --attempts 2 "EURUSD_H1.csv --timeframe H4" "EURUSD_H1.csv XAUUSD_H1.csv"

A market is a generated one, as NAME or NAME:SEED, or else the arguments of `trader evaluate` in quotes. Options that
this script does not know go to every evaluation; write them as --name=value. Finished jobs are kept under --out, so an
interrupted run carries on. Delete that folder after changing the code.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

from trader.market.export import write_bars
from trader.market.generated import DRIFTS, generate_market

HEADERS = (
    "Market | Tested | Verdict | Sharpe (95% interval) | Deflated (attempts) | Frozen | Doubled costs | Buy and hold"
    " | Return a year | Trades | Seconds"
)


def arguments_for(market: str, out: Path) -> list[str]:
    kind, _, seed = market.partition(":")
    if kind not in DRIFTS:
        return shlex.split(market)
    path = out / f"EURUSD_H1_generated_{kind}_{seed or 0}.csv"
    if not path.exists():
        write_bars(generate_market(kind, int(seed or 0))[0], path)
    return [str(path)]


def row(market: str, out: Path, options: list[str]) -> str:
    label = " ".join(Path(word).name for word in shlex.split(market))
    folder = out / re.sub(r"\W+", "-", label)
    command = [sys.executable, "-m", "trader", "evaluate", *options, *arguments_for(market, out)]
    resumed, started = any(folder.glob("jobs/*")), time.monotonic()
    done = subprocess.run([*command, "--out", str(folder), "--json"], stdout=subprocess.PIPE, check=False)
    if done.returncode:
        return f"| {label} | | failed with exit status {done.returncode} |"
    result, seconds = json.loads(done.stdout), time.monotonic() - started
    low, high = result["sharpe_interval"] or (None, None)
    judged = result["results"][result["judged"]]
    cells = (
        label,
        f"{result['first'][:7]} to {result['last'][:7]}",
        result["verdict"],
        f"{number(result['sharpe'])} ({number(low)} to {number(high)})",
        f"{number(result['deflated_sharpe'])} ({result['attempts']})",
        *(number(result["results"][name]["sharpe"]) for name in ("frozen", "doubled_costs", "buy_and_hold")),
        f"{judged['annual_return']:.1%}",
        f"{judged['trades']:,}",
        "resumed" if resumed else f"{seconds:.0f}",
    )
    return f"| {' | '.join(cells)} |"


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}".replace("-", "−")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("markets", nargs="+")
    parser.add_argument("--out", type=Path, default=Path("runs/verdicts"))
    parser.add_argument("--attempts", default="1", help="how many evaluations of these prices there have been in all")
    given, options = parser.parse_known_args()
    print(f"| {HEADERS} |\n{'|---' * (HEADERS.count('|') + 1)}|", flush=True)
    for market in given.markets:
        print(row(market, given.out, ["--attempts", given.attempts, *options]), flush=True)


if __name__ == "__main__":
    main()
