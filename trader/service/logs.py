"""The daemon's log: readable on a terminal, one JSON object a line otherwise."""

import logging
import sys

import structlog

from trader.market.bars import iso_time
from trader.trading.events import Event

log = structlog.get_logger()


def configure_logs(level: int = logging.INFO) -> None:
    # The default traceback formatter prints local variables, among which a token could be.
    console = structlog.dev.ConsoleRenderer(sort_keys=False, exception_formatter=structlog.dev.plain_traceback)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            *(
                [console]
                if sys.stderr.isatty()
                else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
            ),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _StandardError(),
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_ToStructlog()], force=True)
    # A tick that outlasts the poll interval is normal while learning, and the scheduler would warn of each.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


def log_event(event: Event) -> None:
    level = {"warning": logging.WARNING, "error": logging.ERROR}.get(event.level, logging.INFO)
    symbol = {"symbol": event.symbol} if event.symbol else {}
    log.log(level, str(event.code), **symbol, message=event.message, server_time=iso_time(event.time))


class _ToStructlog(logging.Handler):
    """For the bar reader's and the libraries' warnings."""

    def emit(self, record: logging.LogRecord) -> None:
        log.log(record.levelno, record.name, message=record.getMessage())


class _StandardError:
    """A log that cannot be written, as on a full disk, must not stop positions from being closed."""

    def info(self, line: str) -> None:
        try:
            print(line, file=sys.stderr, flush=True)
        except OSError:
            return

    debug = warning = error = critical = info
