import pytest

from tests.live.rig import Rig, patiently
from tests.support import random_bars
from trader.market.bars import iso_time
from trader.market.export import write_bars

BARS = random_bars(1500, gap_chance=0)
FIRST = 1202
"""The forming bar when each test begins, a Monday's third."""


@pytest.fixture(scope="session")
def shared_rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    write_bars(BARS, folder / "EURUSD_H1.csv")
    write_bars(random_bars(1500, seed=1, price=160, digits=3), folder / "EURJPY_H1.csv", digits=3)
    files, account = ["EURUSD_H1.csv", "EURJPY_H1.csv"], {"rates": {"JPY": 0.0068}}
    with Rig(folder, files, iso_time(BARS.time.item(FIRST)), account=account) as rig:
        rig.first_setup = rig.terminal.setup()
        yield rig


@pytest.fixture
def rig(shared_rig):
    """The one terminal and bridge, with a new account at the same bar."""
    shared_rig.terminal.reset(**shared_rig.first_setup)
    shared_rig.configure()
    patiently(lambda: shared_rig.client(connect=False).session.read("status"))
    yield shared_rig
    shared_rig.forget_clients()


@pytest.fixture
def terminal(rig):
    return rig.terminal


@pytest.fixture
def client(rig):
    return rig.client()
