from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tests.support import EURUSD, at
from trader.market.export import write_bars
from trader.market.generated import generate_market
from trader.research.training import train
from trader.trading.config import TradingConfig

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Real bars and reports, which may not be passed on and so lie beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs real market data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def small_market(tmp_path_factory):
    """A generated bar file, and a briefly trained model that trades often on its part from `start` on."""
    folder = tmp_path_factory.mktemp("market")
    bars, _ = generate_market("trend", 1, start="2022-06-01", end="2023-09-01")
    config = TradingConfig(ddpg={"updates": 1000, "probation": False, "memory_bars": 2000})
    market = SimpleNamespace(bars=bars, start="2023-06-01", start_time=at("2023-06-01"))
    market.file, market.model = folder / "EURUSD_H1.csv", folder / "model.safetensors"
    write_bars(bars, market.file)
    train(config, EURUSD, bars.between(None, market.start_time), keep="last").save(market.model)
    return market
