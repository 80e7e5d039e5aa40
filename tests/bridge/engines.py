"""The real engine on the real client, in the test's own process and with a scripted agent."""

from tests.live.rig import MAGIC, patiently
from tests.support import ScriptedAgent
from trader.agents.protocol import Proposal
from trader.market.bars import Timeframe
from trader.rules.values import Side
from trader.trading.config import TradingConfig
from trader.trading.engine import Engine
from trader.trading.journal import Journal
from trader.trading.lane import Lane

_magics = iter(range(MAGIC + 1, 10**6))


def buyer(lots=0.05, hold_bars=0):
    return ScriptedAgent(lambda *_: [Proposal(Side.BUY, lots, 0.004, 0.02, hold_bars)])


class LiveEngine:
    def __init__(self, rig, agent, **settings):
        self.terminal, self.client, self.events = rig.terminal, rig.client(**settings), []
        self.journal, lanes = Journal(None, durable=False), [Lane("EURUSD", Timeframe.H1, agent)]
        config = TradingConfig(terminal=self.client.session.settings)
        # A magic of its own gives it order ids that the shared bridge has not seen.
        self.engine = Engine(config, self.client, self.client, self.journal, lanes, next(_magics), self.events.append)

    def poll(self):
        patiently(self.engine.step)
        self.engine.commit()

    def play(self, bars=1):
        for _ in range(bars):
            self.terminal.step()
            self.poll()

    def column(self, query):
        return [row[0] for row in self.journal.connection.execute(query)]
