"""Times `trader report` on 100,000 bars and 20,000 trades, and then the page in headless Chromium.

python -m benchmarks.report [FOLDER]

FOLDER keeps the journal between runs, as making it takes longer than all the rest.
"""

import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.report.browser import SCREENS, chromium, visit
from tests.report.journals import large_folder
from tests.support import trader_json
from trader.trading.journal import JOURNAL_NAME

RUNS = 3
ZOOM_OUT = """async () => {
  const started = performance.now();
  await charts.get("market0").press({ action: "all" });
  return performance.now() - started;
}"""


def time_writing(folder: Path) -> None:
    walls, cpus = [], []
    for _ in range(RUNS):
        started, before = time.perf_counter(), _children_cpu_seconds()
        summary = trader_json("report", folder, cwd=folder)
        walls.append(time.perf_counter() - started)
        cpus.append(_children_cpu_seconds() - before)
    megabytes = (folder / "report.html").stat().st_size / 1e6
    print(f"{summary['bars']:,} bars, {summary['trades']:,} trades, a page of {megabytes:.1f} MB")
    print(f"trader report: {statistics.median(walls):.2f} s ({statistics.median(cpus):.2f} s of CPU), start to exit")


def time_opening(folder: Path) -> None:
    with chromium() as browser:
        for screen in SCREENS:
            drawn, zoomed = [], []
            for _ in range(RUNS):
                with visit(browser, (folder / "report.html").as_uri(), screen) as page:
                    drawn.append(page.evaluate("performance.getEntriesByName('drawn')[0].startTime") / 1000)
                    zoomed.append(page.evaluate(ZOOM_OUT) / 1000)
            print(f"{screen}: every chart drawn in {statistics.median(drawn):.2f} s", end="; ")
            print(f"zoomed out to all bars in {statistics.median(zoomed):.2f} s")


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch).resolve()
        if not (folder / JOURNAL_NAME).exists():
            large_folder(folder)
        time_writing(folder)
        time_opening(folder)


if __name__ == "__main__":
    main()
