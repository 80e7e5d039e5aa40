"""config.toml as people write it."""

import re
from pathlib import Path

import pytest

from tests.support import run_trader
from trader.config import Config, commented_config, read_config
from trader.errors import InputError

CLEAN = 'symbols = ["EURUSD.r"]\ntimeframe = "H4"\n[risk]\nper_trade = 0.01 # größer\n[account]\nmode = "netting"\n'


def read(tmp_path, content):
    path = tmp_path / "config.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_config(path)


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("H4", " h4").replace("netting", "Netting"),
        CLEAN.replace("[risk]", "[Risk]").replace("per_trade", "Per-Trade"),
        CLEAN.replace('["EURUSD.r"]', '"EURUSD.r"'),
        CLEAN.replace("0.01", '"1%"'),
    ],
)
def test_variants_read_as_the_clean_file(tmp_path, variant):
    config = read(tmp_path, variant)
    assert config == read(tmp_path, CLEAN)
    assert (config.timeframe, config.risk.per_trade, config.account.mode) == ("H4", 0.01, "netting")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[risk]\ndayly_loss = 0.1", "`risk.dayly_loss` is not a setting. Did you mean `risk.daily_loss`?"),
        ("leverage = 30", "Did you mean `account.leverage`?"),
        ("[risk]\ndaily_loss = 3", '`risk.daily_loss = 3` is not valid: write a share as 0.03 or "3%"'),
        ("[risk]\nper_trade = nan", "risk.per_trade"),
        ('[risk]\nhours = ["8 to 5"]', "08:00-17:30"),
        ("[risk]\nday_starts = 17", "risk.day_starts"),
        ("[risk]\nper_trade = 0,01", "line 2"),
        ("format = 2", "format"),
        ("x = " + "[" * 5000, "not valid TOML"),
        ("#" * 1_000_001, "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named(tmp_path, content, words):
    with pytest.raises(InputError, match=re.escape(words)):
        read(tmp_path, content)


def test_the_commented_config_holds_the_real_defaults(tmp_path):
    text = commented_config()
    uncommented = re.sub(r"^# (\w+ = (?!\(not set\)))", r"\1", text, flags=re.MULTILINE)
    assert "\nper_trade = 0.0025\n" in uncommented
    assert read(tmp_path, text) == read(tmp_path, "") == Config(**read(tmp_path, text).model_dump(exclude_unset=True))
    assert read(tmp_path, uncommented).model_dump() == Config().model_dump()


def test_the_checked_in_config_is_what_init_writes():
    assert (Path(__file__).parents[2] / "config.toml").read_text() == commented_config(), "run `make config`"


def test_init_never_overwrites(tmp_path):
    (tmp_path / "config.toml").write_text("seed = 5")
    assert "already there" in run_trader("init", cwd=tmp_path, code=2).stderr
    assert (tmp_path / "config.toml").read_text() == "seed = 5"
