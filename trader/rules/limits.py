"""The risk limits that the user sets. Shares are fractions: 0.03 is 3%."""

import re
from datetime import time
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, NaiveDatetime, NonNegativeInt

from trader.market.clock import Zone
from trader.settings import Settings


def _fraction(share: object) -> object:
    if isinstance(share, str) and share.strip().endswith("%"):
        share = float(share.strip()[:-1]) / 100
    if isinstance(share, int | float) and not 0 < share < 1:
        raise ValueError('write a share as 0.03 or "3%", above 0 and below 100%')
    return share


def _time_of_day(value: object) -> object:
    """Pydantic would take a bare 17 for seconds past midnight."""
    if isinstance(value, int | float):
        raise ValueError('write a time as "17:00"')
    return re.sub(r"^\s*(\d):", r"0\1:", value) if isinstance(value, str) else value


Share = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_fraction)]
TimeOfDay = Annotated[time, BeforeValidator(_time_of_day)]


def minutes_of(hours: str) -> tuple[int, int]:
    """The start and end of `08:00-17:30`, in minutes from midnight."""
    match = re.fullmatch(r"(\d\d?):([0-5]\d)\s*[-–]\s*(\d\d?):([0-5]\d)", hours)
    if not match or max(int(match[1]), int(match[3])) > 24:
        raise ValueError('write hours as "08:00-17:30"')
    return int(match[1]) * 60 + int(match[2]), int(match[3]) * 60 + int(match[4])


def _checked_hours(hours: str) -> str:
    minutes_of(hours)
    return hours


class RiskSettings(Settings):
    """The risk guard, which outranks the model in every mode. Write a share as 0.03 or "3%"."""

    per_trade: Share = 0.0025
    """The most that one trade may lose at its stop, as a share of equity."""
    open_total: Share = 0.02
    """The most that all our positions may lose at their stops, as a share of equity."""
    margin: Share = 0.30
    """The most margin in use, as a share of equity."""
    daily_loss: Share = 0.03
    """Close and wait for the next day once equity is this far below the day's start."""
    drawdown: Share = 0.10
    """Close and wait for `trader resume` once equity is this far below its peak."""
    total_loss: Share | None = None
    """Close and stop once equity is this far below the initial balance."""
    initial_balance: Annotated[float, Field(gt=0)] | None = None
    """What `total_loss` is measured from, if not the balance at the first start."""
    spread_multiple: Annotated[float, Field(ge=1)] = 3.0
    """No entry while the spread is above this many times its usual level."""
    rollover_minutes: NonNegativeInt = 5
    """On intraday bars, no entry this near the server's midnight."""
    zone: Zone | None = None
    """The zone of the times below, such as "Europe/Prague", if not the server's."""
    day_starts: TimeOfDay = time(0)
    """When the daily loss is reset."""
    hours: tuple[Annotated[str, AfterValidator(_checked_hours)], ...] = ()
    """When entries are allowed, as in ["08:00-17:30"]. Empty means always."""
    news: tuple[NaiveDatetime, ...] = ()
    """Releases to keep away from, as in [2027-01-08 15:30:00]."""
    news_minutes: NonNegativeInt = 5
    """No entry this long before and after each release."""
    flat_from_friday: TimeOfDay | None = None
    """Close everything at this time on Friday, and open nothing until the weekend is over."""
