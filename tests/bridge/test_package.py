"""The stand-in is held to what the real MetaTrader5 package was seen to do."""

import json
import pickle
from datetime import datetime
from decimal import Decimal
from enum import IntEnum

import numpy as np
import pytest

from tests.live.rig import order_at
from trader.broker.terminal import package

VALUES = {
    "int": 1,
    "int0": 0,
    "float": 1.0,
    "bool": True,
    "IntEnum": IntEnum("One", "ONE").ONE,
    "None": None,
    "np.int64": np.int64(1),
    "np.int32": np.int32(1),
    "np.float64": np.float64(1),
    "np.float32": np.float32(1),
    "Decimal": Decimal(1),
    "str": "a",
    "np.str_": np.str_("a"),
    "bytes": b"a",
    "datetime": datetime(2024, 1, 1),
    "nan": np.nan,
    "inf": np.inf,
    "-1": -1,
    "2**31": 2**31,
    "2**32": 2**32,
    "2**63": 2**63,
    "2**64": 2**64,
}


@pytest.fixture
def surface(shared_data):
    return json.loads((shared_data.parent / "mt5-package-surface.json").read_text())


def test_requests_are_validated_as_the_real_package_does(surface, monkeypatch):
    monkeypatch.setattr(package._Link, "connection", None)

    def verdict(request):
        try:
            package.order_send(request)
        except SystemError:
            return "raise SystemError"
        return {-2: "-2", -10004: "ok"}[package.last_error()[0]]

    expected = surface["request_field_validation"]["fields"]
    found = {name: {kind: verdict({name: VALUES[kind]}) for kind in kinds} for name, kinds in expected.items()}
    assert found == {name: {kind: str(seen) for kind, seen in kinds.items()} for name, kinds in expected.items()}


def test_records_have_only_fields_that_real_ones_have(surface, terminal, client):
    client.open(order_at(client))
    assert package.initialize(terminal.address)
    assert package.symbol_select("EURUSD", True)
    records = {
        "TerminalInfo": package.terminal_info(),
        "AccountInfo": package.account_info(),
        "SymbolInfo": package.symbol_info("EURUSD"),
        "Tick": package.symbol_info_tick("EURUSD"),
        "TradePosition": package.positions_get()[0],
        "TradeDeal": package.history_deals_get(0, 2**31 - 1)[0],
        "OrderSendResult": package.order_send({}),
        "OrderCheckResult": package.order_check({}),
    }
    for kind, record in records.items():
        assert set(record._asdict()) <= set(surface["record_fields"][kind])
        assert not hasattr(record, "_fields")
        with pytest.raises(TypeError):
            pickle.dumps(record)
