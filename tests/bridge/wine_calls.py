"""Runs on the Windows Python: the single file's operations, with each call made to the real package first.

With no terminal the package checks a call's arguments and then fails, which would end an operation at its first call.
So its verdict is noted, and the operation goes on with what the simulated terminal answered to the same call.
"""

import contextlib
import json
import sys
from types import SimpleNamespace

import MetaTrader5
import numpy as np

sys.path.insert(0, sys.argv[1])
from trader_bridge.operations import Operations
from trader_bridge.wire import BridgeError, checked_request

BAR = [("time", "i8"), *((name, "f8") for name in ("open", "high", "low", "close"))]
BAR += [("tick_volume", "u8"), ("spread", "i4"), ("real_volume", "u8")]


class Record(SimpleNamespace):
    def _asdict(self):
        return vars(self)


class Package:
    TIMEFRAME_D1 = MetaTrader5.TIMEFRAME_D1

    def __getattr__(self, function):
        real = getattr(MetaTrader5, function)

        def call(*arguments, **options):
            if options:  # The package refuses some calls that pass `**options`, even empty ones.
                real(*arguments, **options)
            else:
                real(*arguments)
            verdicts.append([function, MetaTrader5.last_error()[0]])
            answer = answers.pop(0)
            if function == "copy_rates_from_pos":
                return np.array([tuple(row) for row in answer], BAR)
            return [Record(**each) for each in answer] if isinstance(answer, list) else as_record(answer)

        return call


def as_record(answer):
    return Record(**answer) if isinstance(answer, dict) else answer


verdicts = []
script = json.load(sys.stdin)
answers = script["answers"]
operations = Operations(Package(), None, False)
operations._utc_time = lambda: 0
for operation, given in script["operations"]:
    if operation == "order":
        given["request"] = checked_request(given["request"])
    with contextlib.suppress(BridgeError):
        getattr(operations, operation)(**given)
MetaTrader5.order_send({"action": 1, "sl": 0})
print(json.dumps({"verdicts": verdicts, "unused": len(answers), "bad_request": MetaTrader5.last_error()[0]}))
