"""Why a bar was or was not traded. The codes are stored in journals, so they never change."""

from enum import StrEnum


class Reason(StrEnum):
    meaning: str

    def __new__(cls, code: str, meaning: str = "") -> Reason:
        member = str.__new__(cls, code)
        member._value_, member.meaning = code, meaning
        return member

    ORDERED = "ordered", "An order was placed."
    NO_SIGNAL = "no_signal", "The model saw nothing worth its costs."
    WEAK_SIGNAL = "weak_signal", "The model is on probation, and this was not one of its strongest signals."
    PROBATION = "probation", "The model is on probation, and the account is real."
    WARMING_UP = "warming_up", "The indicators need more history."
    INVALID_ACTION = "invalid_action", "The model's output was not a usable order."
    STALE_BAR = "stale_bar", "The bar was seen too late to act on."
    END_OF_DATA = "end_of_data", "The file ended, so there was no next quote."
    STALE_QUOTE = "stale_quote", "There was no fresh quote."
    PAUSED = "paused", "Trading is paused until `trader resume`."
    DAILY_LOSS = "daily_loss", "The daily loss limit was reached. Trading resumes on the next day."
    DRAWDOWN = "drawdown", "The drawdown limit was reached. Trading waits for `trader resume`."
    TOTAL_LOSS = "total_loss", "The limit on loss from the initial balance was reached."
    BELOW_MIN_LOT = "below_min_lot", "The model asked for less than the minimum lot."
    TRADE_RISK = "trade_risk", "Even the minimum lot would risk more than one trade may."
    OPEN_RISK = "open_risk", "Open positions already use the risk that is allowed."
    MARGIN = "margin", "Open positions already use the margin that is allowed."
    VOLUME_LIMIT = "volume_limit", "The broker's limit on open lots was reached."
    POSITION_OPEN = "position_open", "The account holds one position per symbol, and ours is open."
    FOREIGN_POSITION = "foreign_position", "The account holds one position per symbol, and someone else's is open."
    WIDE_SPREAD = "wide_spread", "The spread was far above its usual level."
    ROLLOVER = "rollover", "Spreads are unreliable around the server's midnight."
    OUTSIDE_HOURS = "outside_hours", "It was outside the trading hours."
    NEWS = "news", "It was within a news blackout."
    WEEKEND = "weekend", "Positions are kept flat over the weekend."
    TRADING_DISABLED = "trading_disabled", "The terminal or the broker does not allow trading."
    JOURNAL_UNWRITABLE = "journal_unwritable", "The order could not be recorded first, so it was not sent."
    REJECTED = "rejected", "The broker refused the order."
