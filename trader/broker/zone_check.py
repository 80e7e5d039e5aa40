"""The server's time by the configured zone, held against the times of fresh ticks."""

import time

from trader.market.clock import ServerClock

TOLERANCE_SECONDS = 120
_FRESH_SECONDS = 60


class CheckedClock:
    def __init__(self, zone: str) -> None:
        self._clock = ServerClock(zone)
        self._last_tick_time = 0
        self._last_seen = 0.0
        self.problem = ""
        self.agrees = False
        """Whether the newest tick is as recent as the zone says. None is while the market is closed."""

    def now(self, utc_time: int, tick_time: int) -> int:
        """`tick_time` is that of the newest tick in any symbol, or 0."""
        server_time, seen = self._clock.from_utc(utc_time), time.monotonic()
        # An old tick proves nothing, unless it is dated in the future. One that has just arrived tells the time.
        is_fresh = 0 < self._last_tick_time < tick_time and seen - self._last_seen < _FRESH_SECONDS
        self._last_tick_time, self._last_seen = tick_time, seen
        lead_seconds = tick_time - server_time
        self.agrees = abs(lead_seconds) <= TOLERANCE_SECONDS
        if self.agrees:
            # As time passes, a last tick from the future comes to look right; only a fresh one clears the doubt.
            self.problem = "" if is_fresh else self.problem
            return max(server_time, tick_time)
        if is_fresh or lead_seconds > 0:
            self.problem = (
                f"The server's ticks are at {_as_zone(tick_time - utc_time)}, but `[terminal] zone` is "
                f"{self._clock.zone}, which is now {_as_zone(server_time - utc_time)}. Set the broker's zone, or "
                "correct the clock of the machine that runs the bridge."
            )
        return server_time


def _as_zone(offset_seconds: int) -> str:
    hours, minutes = divmod(round(abs(offset_seconds) / 60), 60)
    return f"UTC{'-' if offset_seconds < 0 else '+'}{hours}" + (f":{minutes:02}" if minutes else "")
