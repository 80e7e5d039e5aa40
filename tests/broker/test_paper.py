from types import SimpleNamespace

import pytest

from tests.support import EURUSD, HOUR, bars_from
from trader.broker.paper import PaperFeed
from trader.broker.protocol import Order, Quote
from trader.broker.simulated import SimulatedBroker
from trader.market.bars import Timeframe
from trader.rules.terms import AccountSettings, Terms
from trader.rules.values import Side


@pytest.mark.parametrize(("entry_seconds", "is_won"), [(1, True), (120, False)])
def test_a_bars_range_reaches_a_target_between_polls_unless_the_entry_came_late_in_it(entry_seconds, is_won):
    bar = bars_from([(1.1, 1.103, 1.0995, 1.1)])
    start, broker = bar.time.item(0), SimulatedBroker(AccountSettings(), [Terms(EURUSD)])
    broker.on_quote("EURUSD", start + entry_seconds, 1.1, 10)
    broker.open(Order("a", "EURUSD", Side.BUY, 0.1, 1.1001, 1.09, 1.102, 1))
    terminal = SimpleNamespace(
        closed_bars=lambda *_: bar, forming_since=lambda _: start + HOUR, quote=lambda _: Quote(start + HOUR, 1.1, 1e-4)
    )
    PaperFeed(terminal, broker).closed_rows("EURUSD", Timeframe.H1, 0, 10)
    assert [deal.price for deal in broker.new_deals()[1:]] == [1.102] * is_won
