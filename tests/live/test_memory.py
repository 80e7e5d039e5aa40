import psutil
import pytest

from tests.live.faults import LOOSE_LIMITS
from tests.live.rig import Rig
from trader.agents.ddpg.settings import DdpgSettings
from trader.market.export import write_bars
from trader.market.generated import generate_market


@pytest.mark.slow
def test_the_daemon_does_not_grow_between_bar_20_000_and_bar_100_000(small_market, tmp_path):
    market, _ = generate_market("trend", 3, start="2023-01-02", end="2040-01-01")
    write_bars(market, tmp_path / "EURUSD_H1.csv")
    settings = {"risk": LOOSE_LIMITS, "ddpg": {"memory_bars": DdpgSettings().memory_bars}}
    with Rig(tmp_path, ["EURUSD_H1.csv"], small_market.start, **settings) as rig:
        rig.start_daemon("--model", small_market.model)
        rig.polls()
        megabytes = {}
        for bars in range(5000, 100_001, 5000):
            rig.play(5000)
            megabytes[bars] = psutil.Process(rig.daemon.pid).memory_info().rss / 1e6
            print(f"bar {bars}: {megabytes[bars]:.1f} MB, {rig.terminal['entry_count']} entries", flush=True)
        assert rig.terminal["entry_count"] > 1000
    assert rig.rows("SELECT count(*) FROM decisions WHERE reason != 'stale_bar'") == [(100_000,)]
    assert megabytes[100_000] - megabytes[20_000] < 20
