"""The result of a walk-forward test, and its two files: `evaluation.json` and `curves.csv`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from trader.errors import InputError
from trader.files import write_atomically
from trader.research.settings import Mode
from trader.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

EVALUATION_FORMAT = 1
EVALUATION_NAME, CURVES_NAME = "evaluation.json", "curves.csv"

Verdict = Literal["edge", "no edge", "inconclusive"]

LABELS = {
    "learning": "Learning",
    "frozen": "Frozen",
    "doubled_costs": "At doubled costs",
    "random": "Random entries",
    "buy_and_hold": "Buy and hold",
    "flat": "Staying flat",
}
"""The keys of `Evaluation.results`, in order. Each is also a column of the curves."""


class Figures(Settings):
    """Of one series of daily returns. Shares are fractions."""

    sharpe: float | None
    """Annual; None if equity never moved."""
    total_return: float
    annual_return: float
    drawdown: float
    """The deepest fall from a peak, between days' ends."""
    trades: int | None = None
    """For one seed, on average; None for a baseline."""


class FoldResult(Settings):
    """Dates are ISO, and the last day is included."""

    trained_from: str
    trained_to: str
    first: str
    last: str
    learning: Figures
    frozen: Figures
    halts: int
    """How many seeds' trading, in the judged mode, a loss limit ended before `last`."""


class SeedResult(Settings):
    seed: int
    learning: Figures
    frozen: Figures


class Breach(Settings):
    """The chance that one model reaches a loss limit within a year."""

    setting: str
    """daily_loss, drawdown or total_loss."""
    limit: float
    chance: float


class Evaluation(Settings):
    """Everything is out of sample. Unless it says otherwise, a figure is of the judged mode, with seeds averaged."""

    format: int = EVALUATION_FORMAT
    verdict: Verdict
    reason: str
    """One plain sentence."""
    judged: Mode
    symbols: list[str]
    timeframe: str
    preset: str
    generated: bool
    currency: str
    deposit: float
    first: str
    last: str
    days: int
    gap_bars: int

    sharpe: float | None
    sharpe_interval: tuple[float, float] | None
    """95%, from a block bootstrap."""
    deflated_sharpe: float | None
    """From 0 to 1: the confidence that the ratio beats the best of `attempts` tries with no edge."""
    attempts: int
    worthwhile_sharpe: float
    random_beaten: float
    """The share of runs with random entries that earned less."""

    results: dict[str, Figures]
    folds: list[FoldResult]
    seeds: list[SeedResult]
    breaches: list[Breach]
    notes: list[str]
    """What else the reader should know, in plain sentences."""
    settings: dict[str, Any]
    """What the config set. It holds nothing about the bridge."""


def save_evaluation(folder: Path, evaluation: Evaluation, curves: pd.DataFrame) -> None:
    write_atomically(folder / CURVES_NAME, curves.to_csv(float_format="%.2f").encode())
    write_atomically(folder / EVALUATION_NAME, evaluation.model_dump_json(indent=2).encode())


def load_evaluation(folder: Path) -> Evaluation:
    path = folder / EVALUATION_NAME
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > EVALUATION_FORMAT:
            raise InputError(f"{path} has format {fields['format']}, from a later release. Upgrade trader.")
        return Evaluation(**fields)
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged. Run `trader evaluate FILE --out {folder}`.") from error


def load_curves(folder: Path) -> pd.DataFrame:
    """Equity at each day's end, by `date`, from a first row that holds the deposit.

    Columns are the keys of `LABELS`; `random_low` and `random_high`, between which 90% of random runs lay; and
    `seed_N` for each seed in the judged mode.
    """
    import pandas as pd

    return pd.read_csv(folder / CURVES_NAME, index_col="date", parse_dates=True)
