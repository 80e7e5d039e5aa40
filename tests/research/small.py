"""Settings and markets small enough to evaluate in seconds."""

from dataclasses import replace

import tomli_w

from tests.support import EURUSD, random_bars
from trader.market.export import write_bars
from trader.trading.markets import Market

SMALL = {
    "ddpg": {"updates": 40, "batch_size": 32, "updates_per_bar": 0},
    "evaluate": {"folds": 2, "seeds": 2, "first_share": 0.75},
}


def market(count=1200, seed=0, spec=EURUSD):
    return Market(spec, random_bars(count, seed))


def with_other_future(original, time):
    """The same bars before `time`, and others from then on."""
    other = replace(random_bars(len(original.bars), 99), time=original.bars.time)
    return original._replace(bars=original.bars.between(None, time) + other.between(time, None))


def write_inputs(folder, count=1200, **sections):
    write_bars(random_bars(count), folder / "EURUSD_H1.csv")
    (folder / "config.toml").write_text(tomli_w.dumps(SMALL | sections))
