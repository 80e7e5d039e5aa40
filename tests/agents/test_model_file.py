import numpy as np
import pytest
import safetensors.numpy

from trader.agents.model_file import Model, ModelInfo
from trader.errors import InputError

INFO = ModelInfo(preset="default", symbol="EURUSD", timeframe="H1", trained_from=1, trained_to=2, seed=0, settings={})
MODEL = Model(INFO, {"weights": np.arange(12, dtype=np.float32).reshape(3, 4).T, "steps": np.array(7)})


def test_a_model_comes_back_whole(tmp_path):
    MODEL.save(tmp_path / "m")
    loaded = Model.load(tmp_path / "m")
    assert loaded.info == INFO
    np.testing.assert_equal(loaded.tensors, MODEL.tensors)


def test_no_cut_or_changed_byte_gives_another_model(tmp_path):
    path = tmp_path / "eurusd.safetensors"
    MODEL.save(path)
    whole = path.read_bytes()
    for index in range(len(whole)):
        for damaged in (whole[:index], whole[:index] + bytes([whole[index] ^ 1]) + whole[index + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"eurusd\.safetensors"):
                Model.load(path)


def test_a_later_format_and_another_market_are_refused(tmp_path):
    safetensors.numpy.save_file({}, tmp_path / "m", {"format": "2"})
    with pytest.raises(InputError, match="later release"):
        Model.load(tmp_path / "m")
    with pytest.raises(InputError, match="mine was trained on EURUSD H1, not XAUUSD H1"):
        MODEL.require("XAUUSD", INFO.timeframe, "mine")
