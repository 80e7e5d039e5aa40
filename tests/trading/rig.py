"""An engine on the simulated broker, stepped by hand."""

from tests.support import EURUSD, ScriptedAgent
from trader.agents.protocol import Proposal
from trader.rules.values import Side
from trader.trading.config import TradingConfig
from trader.trading.engine import Engine
from trader.trading.journal import Journal
from trader.trading.lane import Lane
from trader.trading.markets import Market
from trader.trading.replay import play_back

MAGIC = 7


def buyer(lots=100.0, stop=0.0049, hold_bars=0):
    return ScriptedAgent(lambda *_: [Proposal(Side.BUY, lots, stop, 0.05, hold_bars)])


class Rig:
    def __init__(self, bars, agent, spec=EURUSD, wrap=lambda broker: broker, **settings):
        self.config, self.agent, self.spec, self.events = TradingConfig(**settings), agent, spec, []
        self.timeframe, self.playback = bars.timeframe, play_back(self.config, [Market(spec, bars)], 0)
        self.broker, self.journal = self.playback.broker, Journal(None, durable=False)
        self.engine_broker = wrap(self.broker)
        self.restart()

    def restart(self):
        lanes = [Lane(self.spec.name, self.timeframe, self.agent)]
        self.engine = Engine(
            self.config, self.engine_broker, self.playback, self.journal, lanes, MAGIC, self.events.append
        )
        self.engine.step()
        self.engine.commit()

    def step(self, bars=1):
        """Play bars, and return the last one's reason."""
        for _ in range(bars):
            assert self.playback.advance()
            self.engine.step()
            self.engine.commit()
        return self.engine.lanes[self.spec.name].last_reason

    def skip(self, bars):
        """Play bars while the engine is down."""
        for _ in range(bars):
            assert self.playback.advance()

    def column(self, query):
        return [row[0] for row in self.journal.connection.execute(query)]

    def codes(self):
        return [event.code for event in self.events]
